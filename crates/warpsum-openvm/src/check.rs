//! What OpenVM's coordinator takes for granted, and what its verifier would refuse anyway.

use openvm_stark_backend::{
    SystemParams,
    prover::{DeviceMultiStarkProvingKey, ProvingContext},
};

use crate::{Error, WarpsumBackend};

pub(crate) fn check_traces(
    params: &SystemParams,
    key: &DeviceMultiStarkProvingKey<WarpsumBackend>,
    traces: &ProvingContext<WarpsumBackend>,
) -> Result<(), Error> {
    if key.params != *params {
        return Err(Error::Key("was made for other parameters than this engine's".into()));
    }
    let refuse = |message| Err(Error::Traces(message));
    let mut rows = vec![0; key.per_air.len()];
    for (id, trace) in &traces.per_trace {
        let Some(air) = key.per_air.get(*id) else {
            return refuse(format!(
                "there is a trace for AIR {id}, and the key has {}",
                rows.len()
            ));
        };
        let (name, height, limit) = (&air.air_name, trace.height(), params.log_stacked_height());
        if rows[*id] != 0 {
            return refuse(format!("there are two traces for {name}"));
        }
        if !height.is_power_of_two() || height.ilog2() as usize > limit {
            return refuse(format!(
                "the trace of {name} has {height} rows, which is no power of two up to 2^{limit}"
            ));
        }
        rows[*id] = height.max(1 << params.l_skip) as u64;
    }
    if let Some((air, _)) =
        key.per_air.iter().zip(&rows).find(|(air, rows)| air.vk.is_required && **rows == 0)
    {
        return refuse(format!("{} needs a trace in every proof", air.air_name));
    }
    for constraint in &key.trace_height_constraints {
        let total: u64 =
            constraint.coefficients.iter().zip(&rows).map(|(&c, rows)| u64::from(c) * rows).sum();
        let limit = constraint.threshold;
        if total >= u64::from(limit) {
            return refuse(format!(
                "the traces may send {total} messages, and the key allows fewer than {limit}"
            ));
        }
    }
    Ok(())
}
