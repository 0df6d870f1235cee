//! Clauses as lines of DIMACS, which is the larger part of encoding a file.

use std::{
    io::{self, Write},
    ops::Range,
    sync::mpsc,
    thread,
};

use crate::Cnf;

/// The clauses that a thread turns into text at a time, which then fit its cache.
const CHUNK: usize = 1 << 13;
/// A sign, ten digits and a space.
const MAX_LITERAL: usize = 12;
/// More threads than this only wait for the one that writes.
const MAX_THREADS: usize = 6;

/// Threads take chunks in turn, and each stays at most one ahead of the writer.
pub(super) fn write_clauses(cnf: &Cnf, out: &mut impl Write) -> io::Result<()> {
    let (clauses, threads) = (cnf.num_clauses(), rayon::current_num_threads().min(MAX_THREADS));
    let chunks = (0..clauses).step_by(CHUNK).map(|first| first..clauses.min(first + CHUNK));
    thread::scope(|scope| {
        let start = |turn| {
            let ((sender, receiver), mut own) =
                (mpsc::sync_channel(1), chunks.clone().skip(turn).step_by(threads));
            scope.spawn(move || own.try_for_each(|chunk| sender.send(text_of(cnf, chunk))));
            receiver
        };
        let texts = Vec::from_iter((0..threads.min(chunks.len())).map(start));
        let mut in_order = texts.iter().cycle().map_while(|texts| texts.recv().ok());
        in_order.try_for_each(|text| out.write_all(&text.map_err(io::Error::other)?))
    })
}

fn text_of(cnf: &Cnf, clauses: Range<usize>) -> warpsum_device::Result<Vec<u8>> {
    let stream = cnf.literals.stream();
    let offsets = stream.download(cnf.clause_offsets.span().slice(clauses.start..=clauses.end))?;
    let first = offsets[0] as usize;
    let literals =
        stream.download(cnf.literals.span().slice(first..offsets[clauses.len()] as usize))?;
    let (mut text, mut len) = (vec![0; MAX_LITERAL * literals.len() + 2 * clauses.len()], 0);
    for &[begin, end] in offsets.array_windows() {
        for &literal in &literals[begin as usize - first..end as usize - first] {
            len += write_literal(
                text[len..].first_chunk_mut().expect("there is room for each"),
                literal,
            );
        }
        text[len..len + 2].copy_from_slice(b"0\n");
        len += 2;
    }
    text.truncate(len);
    Ok(text)
}

/// The digits of each number below 10,000, with the first in the lowest byte.
static DIGITS: [u32; 10_000] = {
    let (mut table, mut number) = ([0; _], 0);
    while number < 10_000 {
        let digits = [number / 1000, number / 100 % 10, number / 10 % 10, number % 10];
        table[number as usize] = digits[0] | digits[1] << 8 | digits[2] << 16 | digits[3] << 24;
        number += 1;
    }
    table
};

/// Writes a literal and a space, and returns their length. Signs and lengths are unpredictable, so
/// with no branch on them this takes a fraction of the time of the libraries for integers.
fn write_literal(room: &mut [u8; MAX_LITERAL], literal: i32) -> usize {
    let (variable, mut len) = (literal.unsigned_abs() as usize, usize::from(literal < 0));
    room[0] = b'-';
    let mut append = |number: usize, is_first: bool| {
        let digits = u64::from(DIGITS[number / 10_000]) | u64::from(DIGITS[number % 10_000]) << 32;
        let zeros = if is_first { digits.trailing_zeros() as usize / 8 % 8 } else { 0 };
        room[len..len + 8].copy_from_slice(
            &((digits | u64::from_le_bytes([b'0'; 8])) >> (8 * zeros)).to_le_bytes(),
        );
        len += 8 - zeros;
    };
    if variable < 100_000_000 {
        append(variable, true);
    } else {
        append(variable / 100_000_000, true);
        append(variable % 100_000_000, false);
    }
    room[len] = b' ';
    len + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_read_as_the_standard_library_writes_them() {
        let around_powers =
            (1..10).flat_map(|power| [-1, 0, 1].map(|step| 10i32.pow(power) + step));
        let every_half = (1..10_000).map(|digits| digits * 10_001);
        for variable in
            around_powers.chain(every_half).chain((1..=i32::MAX).rev().step_by(1_000_003))
        {
            for literal in [variable, -variable] {
                let mut room = [0; _];
                let len = write_literal(&mut room, literal);
                assert_eq!(&room[..len], format!("{literal} ").as_bytes());
            }
        }
    }
}
