//! The README's chart, from the benchmark's JSON lines.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use plotters::{
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};
use serde::Deserialize;

use crate::root;

const WIDTH: i32 = 800;
const HEADING: i32 = 50;
const ROW: i32 = 54;
const BAR: i32 = 20;
const BARS_LEFT: i32 = 170;
const LONGEST_BAR: f64 = 480.0;
const OURS: RGBColor = RGBColor(0x1f, 0x6f, 0xeb);
const PEER: RGBColor = RGBColor(0xb1, 0xba, 0xc4);

#[derive(Deserialize)]
struct Case {
    case: String,
    ms: f64,
    peer_ms: Option<f64>,
    gpu: String,
}

pub fn draw(results: &Path) -> Result<()> {
    let unreadable =
        || format!("cannot read {} as the output of `bench --json`", results.display());
    let text = fs::read_to_string(results).with_context(unreadable)?;
    let cases: Result<Vec<Case>, _> = text.lines().map(serde_json::from_str).collect();
    let cases = cases.with_context(unreadable)?;
    let segments = Vec::from_iter(
        cases.iter().filter_map(|c| Some((c.case.strip_prefix("segment/")?, c.ms, c.peer_ms?))),
    );
    ensure!(!segments.is_empty(), "{} has no segment beside the peer", results.display());
    let longest = segments.iter().map(|&(_, ours, peer)| ours.max(peer)).fold(0.0, f64::max);

    let path = root().join("docs/segments.svg");
    let height = HEADING + ROW * segments.len() as i32;
    let area = SVGBackend::new(&path, (WIDTH as u32, height as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let font = TextStyle::from(("sans-serif", 17)).pos(Pos::new(HPos::Left, VPos::Center));
    let title = format!("Time to prove one segment on an {}", cases[0].gpu);
    area.draw_text(&title, &font, (10, HEADING / 2))?;
    for (row, (name, ours, peer)) in (0..).zip(segments) {
        let top = HEADING + ROW * row;
        area.draw_text(name, &font, (10, top + BAR))?;
        let bars = [
            (top, ours, OURS, format!("Warpsum {ours:.0} ms, {:.1}x faster", peer / ours)),
            (top + BAR, peer, PEER, format!("OpenVM {peer:.0} ms")),
        ];
        for (top, time, colour, label) in bars {
            let right = BARS_LEFT + (LONGEST_BAR * time / longest) as i32;
            area.draw(&Rectangle::new([(BARS_LEFT, top), (right, top + BAR)], colour.filled()))?;
            area.draw_text(&label, &font, (right + 8, top + BAR / 2))?;
        }
    }
    Ok(area.present()?)
}
