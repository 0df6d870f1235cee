//! The prover's steps, in order.

use tracing::info_span;
use warpsum_hash::Digest;
use warpsum_openvm::standalone::FractionsProof;

use super::{
    Projections, Proof, Sheet, begin_proof, lookups, observe_projections,
    opening::{Claim, Opened},
    projection::Projected,
    sheet::{Piece, weight_pieces},
};
use crate::{F, Result, Run, Transcript, digest};

/// What proving the lookups of the activations leaves.
pub(super) struct LookedUp {
    sent: (Digest<F>, FractionsProof),
    claim: Claim,
}

impl Run<'_> {
    /// Proves that this run's output is the model's on its input.
    pub fn prove(&self) -> Result<Proof> {
        let mut transcript = self.begin()?;
        let activations = self.commit_activations()?;
        let looked_up =
            activations.as_ref().map(|sheet| self.look_up(sheet.root(), sheet, &mut transcript));
        let looked_up = looked_up.transpose()?;
        let (projected, projections) = self.project(activations.as_ref(), &mut transcript)?;
        self.open(activations.as_ref().zip(looked_up), &projected, projections, &mut transcript)
    }

    pub(super) fn begin(&self) -> Result<Transcript> {
        let _phase = info_span!("statement").entered();
        let input = digest::on_device(&self.input.values.values, &self.model.stream)?;
        let output =
            self.output.as_ref().map(|output| digest::on_device(output, &self.model.stream));
        Ok(begin_proof(self.model.commitment.digest, &self.input.batch, input, output.transpose()?))
    }

    pub(super) fn activation_pieces(&self) -> Vec<Piece<'_>> {
        let planes = self.activations.iter().flat_map(|planes| planes.each());
        planes.enumerate().map(|(block, rows)| (block, 0, rows)).collect()
    }

    pub(super) fn commit_activations(&self) -> Result<Option<Sheet>> {
        let placement =
            self.model.commitment.description().activation_placement(&self.input.batch)?;
        let commit = |placement| {
            Sheet::commit(
                Sheet::fill(&self.model.stream, &placement, &self.activation_pieces())?,
                placement,
            )
        };
        placement.map(commit).transpose()
    }

    pub(super) fn look_up(
        &self,
        root: Digest<F>,
        sheet: &Sheet,
        transcript: &mut Transcript,
    ) -> Result<LookedUp> {
        transcript.observe(&root);
        let (fractions, claim) = lookups::prove(sheet, &self.model.tables, transcript)?;
        Ok(LookedUp { sent: (root, fractions), claim })
    }

    pub(super) fn project<'a>(
        &'a self,
        activations: Option<&'a Sheet>,
        transcript: &mut Transcript,
    ) -> Result<(Vec<Projected<'a>>, Vec<Projections>)> {
        let (model, _phase) = (self.model, info_span!("projections").entered());
        let placements = (&model.sheet.placement, activations.map(|sheet| &sheet.placement));
        let (projected, _) = Projected::draw(placements, self.input.batch.rows, transcript);
        let pieces = [
            weight_pieces(model.commitment.description(), &model.weights),
            self.activation_pieces(),
        ];
        let projections = projected
            .iter()
            .zip(&pieces)
            .map(|(sheet, pieces)| sheet.project(&model.stream, pieces));
        projections.collect::<Result<_>>().map(|projections| (projected, projections))
    }

    pub(super) fn open(
        &self,
        activations: Option<(&Sheet, LookedUp)>,
        projected: &[Projected<'_>],
        projections: Vec<Projections>,
        transcript: &mut Transcript,
    ) -> Result<Proof> {
        observe_projections(transcript, &projections);
        let (activations, looked_up) = activations.unzip();
        let (lookups, lookup_claim) =
            looked_up.map(|LookedUp { sent, claim }| (sent, claim)).unzip();
        let sheets = [&self.model.sheet].into_iter().chain(activations).zip([None, lookup_claim]);
        let openings = sheets.zip(projected).map(|((sheet, other), projected)| {
            let claims = projected.claims(transcript).into_iter().map(|checked| checked.claim);
            Opened::prove(sheet, &Vec::from_iter(claims.chain(other)), transcript)
        });
        Ok(Proof { lookups, projections, openings: openings.collect::<Result<_>>()? })
    }
}
