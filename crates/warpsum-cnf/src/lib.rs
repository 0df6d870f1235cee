//! Encodes a PIR graph as CNF on a device, with the variables and clauses of xlog's GPU encoder.
//!
//! ```
//! use warpsum_cnf::{Graph, encode};
//! use warpsum_device::Stream;
//!
//! let mut graph = Graph::new();
//! let (rain, roof) = (graph.leaf(0), graph.leaf(1));
//! let wet = graph.and([rain, !roof]);
//!
//! let stream = Stream::global()?;
//! let (pir, roots) = (graph.upload(&stream)?, stream.upload(&[wet.0])?);
//! let cnf = encode(&stream, pir.spans(), roots.span())?;
//! assert_eq!(cnf.literals.to_vec()?, [-3, 1, -3, -2, -1, 2, 3]);
//! assert_eq!(cnf.clause_offsets.to_vec()?, [0, 2, 4, 7]);
//! # Ok::<(), warpsum_cnf::Error>(())
//! ```
//!
//! Roots choose what is encoded, and are not asserted. [`Circuit`] reads AIGER and JSON, and
//! writes DIMACS for model counters. `docs/cnf.md` has the encoding and the formats.

mod circuit;
mod encoder;
mod error;
mod graph;
mod numbering;
mod peeling;
#[doc(hidden)]
pub mod testing;
mod walk;

pub use circuit::{Circuit, Formula, Input, Latch, Root};
pub use encoder::{Cnf, encode};
pub use error::{Error, Result};
pub use graph::{DeviceGraph, Edge, Graph, Kind, Pir, PirSpans};
pub use warpsum_device::{Device, DeviceChoice, Stream};

warpsum_device::library!(warpsum_cnf_kernels);
