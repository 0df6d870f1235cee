//! xlog's GPU encoder, on the same arrays.

use std::sync::Arc;

use anyhow::{Result, ensure};
use warpsum_cnf::testing::{Encoding, Sample};
use xlog_core::MemoryBudget;
use xlog_cuda::{CudaDevice, CudaKernelProvider, GpuMemoryManager};
use xlog_prob::compilation::{GpuPirGraph, GpuPirRoots, encode_cnf_gpu};

use crate::measurement::{Peer, median, timed};

/// Its own limit.
const MAX_NODES: usize = 65_535 * 256;
/// One of its threads finds the live nodes, at a microsecond each. Past this it is timed once.
const MAX_REPEATED_NODES: usize = 1 << 21;

/// A formula other than `expected` is an error.
pub fn cnf(Sample { graph, roots }: &Sample, expected: &Encoding, runs: u32) -> Result<Peer> {
    let nodes = graph.node_type.len();
    if nodes > MAX_NODES {
        return Ok(Peer::Failed(format!("it takes at most {MAX_NODES} nodes")));
    }
    let device = Arc::new(CudaDevice::new(0)?);
    let memory =
        Arc::new(GpuMemoryManager::new(device.clone(), MemoryBudget::with_limit(32 << 30)));
    let (provider, gpu) =
        (Arc::new(CudaKernelProvider::new(device.clone(), memory.clone())?), device.inner());
    let upload = |words: &Vec<u32>| {
        let mut array = memory.alloc(words.len())?;
        anyhow::Ok(gpu.htod_sync_copy_into(words, &mut array).map(|()| array)?)
    };
    let mut tags = memory.alloc(nodes)?;
    gpu.htod_sync_copy_into(&graph.node_type, &mut tags)?;
    let arrays = graph.convert(tags, upload)?;
    let pir = GpuPirGraph {
        node_type: arrays.node_type,
        child_offsets: arrays.child_offsets,
        children: arrays.children,
        leaf_id: arrays.leaf_id,
        decision_var: arrays.decision_var,
        decision_child_false: arrays.decision_child_false,
        decision_child_true: arrays.decision_child_true,
    };
    let roots = GpuPirRoots { roots: upload(roots)? };

    let run = || {
        let finished = || {
            encode_cnf_gpu(&pir, &roots, &provider)
                .and_then(|made| device.synchronize().map(|()| made))
        };
        let (made, figures) = timed(None, finished)?;
        let read = |array| gpu.dtoh_sync_copy::<u32, _>(array);
        let (cnf, tables) = (&made.cnf, &made.vars);
        let mut found = Encoding {
            literals: gpu.dtoh_sync_copy(&cnf.literals)?,
            clause_offsets: read(&cnf.clause_offsets)?,
            node_var: read(&tables.node_var)?,
            inputs: [read(&tables.leaf_var)?, read(&tables.choice_var)?]
                .map(|table| Encoding::used(table).collect()),
            num_vars: read(&cnf.num_vars)?[0],
            decision_var_limit: read(&made.decision_var_limit)?[0],
        };
        found.literals.truncate(read(&cnf.num_lits)?[0] as usize);
        found.clause_offsets.truncate(read(&cnf.num_clauses)?[0] as usize + 1);
        ensure!(found == *expected, "xlog's formula is not ours");
        Ok(figures)
    };
    if nodes > MAX_REPEATED_NODES { run() } else { median(runs, run) }.map(Peer::Measured)
}
