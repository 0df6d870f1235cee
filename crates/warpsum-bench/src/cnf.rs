//! The CNF encoder, from a graph on the device to its formula there.

use std::time::Instant;

use anyhow::{Result, ensure};
use warpsum_cnf::{
    Circuit, encode,
    testing::{Encoding, Sample},
};
use warpsum_device::Stream;

use crate::{
    Case, Options,
    measurement::{Figures, Measurement, Peer, median, timed},
};

/// A graph, and xlog's milliseconds on an H100 for when it does not run.
type Standard = (&'static str, fn() -> Sample, Option<f64>);

const GRAPHS: [Standard; 7] = [
    ("layered-1e3", || Sample::layered(1000), Some(0.87)),
    ("layered-1e5", || Sample::layered(100_000), Some(50.0)),
    ("layered-1e6", || Sample::layered(1_000_000), Some(981.0)),
    ("layered-1.6e7", || Sample::layered(16_000_000), None),
    ("layered-1e8", || Sample::layered(100_000_000), None),
    ("wide-1e6", || Sample::wide(1_000_000), Some(490.0)),
    ("chain-1e5", || Sample::chain(100_000), Some(68.0)),
];

/// Also returns the formula, which equals the plain loop's.
fn ours(sample: &Sample, stream: &Stream, runs: u32) -> Result<(Figures, String, Encoding)> {
    let start = Instant::now();
    let (expected, plain) = (sample.encoding(), start.elapsed());
    let (pir, roots) = (sample.graph.upload(stream)?, stream.upload(&sample.roots)?);
    // Results are kept and checked afterwards, so that the device does not idle between the runs.
    // This first round grows the pool to hold them.
    let mut results = (0..=runs)
        .map(|_| encode(stream, pir.spans(), roots.span()))
        .collect::<Result<Vec<_>, _>>()?;
    results.clear();
    let figures = median(runs, || {
        stream.synchronize()?;
        stream.device().reset_peak();
        let held = stream.device().memory_usage().in_use;
        let finished = || {
            encode(stream, pir.spans(), roots.span())
                .and_then(|cnf| Ok(stream.synchronize().map(|()| cnf)?))
        };
        let (cnf, figures) = timed(None, finished)?;
        results.push(cnf);
        Ok(Figures { peak_bytes: Some(stream.device().memory_usage().peak - held), ..figures })
    })?;
    for cnf in &results[1..] {
        ensure!(
            Encoding::download(stream, cnf)? == expected,
            "the formula is not the plain loop's"
        );
    }
    let clauses = expected.clause_offsets.len() - 1;
    Ok((
        figures,
        format!("{clauses} clauses, which a plain loop on one core takes {plain:.2?} for"),
        expected,
    ))
}

#[cfg_attr(not(feature = "peer"), expect(unused_variables))]
fn beside_xlog(
    sample: &Sample,
    recorded: Option<f64>,
    stream: &Stream,
    options: &Options,
) -> Result<Measurement> {
    let (ours, note, expected) = ours(sample, stream, options.runs)?;
    let peer = match options.no_peer {
        #[cfg(feature = "peer")]
        false => crate::peer::cnf(sample, &expected, options.runs)?,
        _ => recorded.map_or(Peer::None, Peer::Recorded),
    };
    Ok(Measurement { ours, peer, note })
}

fn alone(sample: &Sample, stream: &Stream, options: &Options) -> Result<Measurement> {
    ours(sample, stream, options.runs).map(|(ours, note, _)| Measurement {
        ours,
        peer: Peer::None,
        note,
    })
}

pub(crate) fn cases(options: &Options) -> Vec<Case<'_>> {
    let standard = GRAPHS.into_iter().flat_map(|(name, make, recorded)| {
        [
            Case::new(format!("cnf/{name}"), move |stream, options| {
                beside_xlog(&make(), recorded, stream, options)
            }),
            Case::new(format!("cnf/shuffled-{name}"), move |stream, options| {
                alone(&make().shuffled(0), stream, options)
            }),
        ]
    });
    // xlog has no negated edges.
    let own = options.circuit.iter().map(|path| {
        Case::new(
            format!("cnf/{}", path.file_stem().unwrap_or_default().display()),
            move |stream, options| {
                let circuit = Circuit::read(path)?;
                let roots = circuit.roots().iter().map(|root| root.edge.0).collect();
                alone(&Sample { graph: circuit.graph().clone(), roots }, stream, options)
            },
        )
    });
    standard.chain(own).collect()
}
