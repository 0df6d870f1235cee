//! Prints the rules of Plonky3's Keccak AIR, and finds a bit that was flipped in its trace.

use p3_baby_bear::BabyBear;
use p3_field::PrimeCharacteristicRing;
use p3_keccak_air::KeccakAir;
use warpsum_rules::{Dag, Error, Program};

fn main() -> Result<(), Error> {
    let air = KeccakAir {};
    let dag = Dag::<BabyBear>::capture(&air)?;
    Program::compile(&dag)?.to_string().lines().take(12).for_each(|line| println!("{line}"));

    let mut trace = air.generate_random_trace_rows::<BabyBear>(1, 0);
    dag.check(&[trace.as_view()], &[])?;
    let cell = &mut trace.row_mut(5)[1000];
    *cell = BabyBear::ONE - *cell;
    if let Err(error) = dag.check(&[trace.as_view()], &[]) {
        println!("…\nwith one bit flipped, {error}");
    }
    Ok(())
}
