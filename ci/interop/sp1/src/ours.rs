//! A shard's zerocheck on Warpsum.

use anyhow::Result;
use p3_field::PrimeCharacteristicRing;
use slop_challenger::FieldChallenger;
use sp1_gpu_air::ir::build_dag;
use sp1_hypercube::air::MachineAir;
use warpsum_device::Stream;
use warpsum_field::{KoalaBear as F, Matrix};
use warpsum_zerocheck::padded::{self, Air, Trace};

use crate::{
    convert::{self, element, extension, sp1_extension},
    shard::{Challenger, Outcome, Shard},
};

/// The shard with its chips compiled and its traces on the device.
pub struct Prover<'a> {
    stream: &'a Stream,
    shard: &'a Shard,
    tables: Vec<(Air<F>, Vec<Matrix<F>>)>,
}

impl<'a> Prover<'a> {
    pub fn new(stream: &'a Stream, shard: &'a Shard) -> Result<Self> {
        let mut tables = Vec::new();
        for table in &shard.tables {
            let air =
                Air::new(stream, table.chip.name(), &convert::dag(&build_dag(&*table.chip.air))?)?;
            let upload = |(rows, width): (&Vec<_>, usize)| {
                Matrix::from_rows(
                    stream,
                    &Vec::from_iter(rows.iter().copied().map(element)),
                    table.height,
                    width,
                )
            };
            tables.push((
                air,
                table.parts.iter().zip(table.widths()).map(upload).collect::<Result<_, _>>()?,
            ));
        }
        Ok(Self { stream, shard, tables })
    }

    pub fn prove(&self, challenger: &mut Challenger) -> Result<Outcome> {
        let Shard { tables, public_values, alpha, gamma, zeta } = self.shard;
        let public_values = Vec::from_iter(public_values.iter().copied().map(element));
        let sizes = Vec::from_iter(
            tables.iter().map(|table| [table.chip.num_constraints, table.widths().iter().sum()]),
        );
        let most = |i: usize| sizes.iter().map(|size| size[i]).max().unwrap_or(0);
        let mut alphas = extension(*alpha).powers().collect_n(most(0));
        alphas.reverse();
        let gammas = extension(*gamma).powers().collect_n(most(1) + 1);

        let traces = Vec::from_iter(self.tables.iter().zip(&sizes).map(
            |((air, parts), &[constraints, columns])| Trace {
                air,
                parts: parts.iter().collect(),
                public_values: &public_values,
                challenges: &[],
                constraint_weights: &alphas[alphas.len() - constraints..],
                column_weights: &gammas[1..=columns],
            },
        ));
        let lambda = extension(challenger.sample_ext_element());
        let xi = Vec::from_iter(zeta.to_vec().into_iter().rev().map(extension));
        let proof = padded::prove(self.stream, &traces, lambda, &xi, |polynomial| {
            polynomial.iter().for_each(|&coefficient| {
                challenger.observe_ext_element(sp1_extension(coefficient))
            });
            extension(challenger.sample_ext_element())
        })?;

        let opened =
            |parts: Vec<Vec<_>>| parts.into_iter().rev().flatten().map(sp1_extension).collect();
        Ok(Outcome {
            claim: sp1_extension(proof.claim),
            polynomials: proof
                .polynomials
                .iter()
                .map(|polynomial| polynomial.map(sp1_extension).into())
                .collect(),
            value: sp1_extension(proof.value),
            openings: proof.openings.into_iter().map(opened).collect(),
        })
    }
}
