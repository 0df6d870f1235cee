//! Proves Keccak with stock Plonky3, and with Warpsum's `Dft` and `Mmcs` in place of its own.

use std::time::Duration;

/// The times of the two provers, whose proofs were equal and passed the stock verifier.
pub struct Times {
    pub ours: Duration,
    pub stock: Duration,
}

macro_rules! keccak_prover {
    ($module:ident, $field:ty, $permutation:ty, $standard:path) => {
        pub mod $module {
            use std::time::Instant;

            use anyhow::{Result, anyhow, ensure};
            use p3_challenger::DuplexChallenger;
            use p3_commit::ExtensionMmcs;
            use p3_dft::Radix2DitParallel;
            use p3_field::{Field, extension::BinomialExtensionField};
            use p3_fri::{FriParameters, TwoAdicFriPcs};
            use p3_keccak_air::KeccakAir;
            use p3_merkle_tree::MerkleTreeMmcs;
            use p3_symmetric::{PaddingFreeSponge, TruncatedPermutation};
            use p3_uni_stark::{StarkConfig, prove, verify};
            use warpsum_device::Stream;
            use warpsum_hash::Poseidon2;

            type F = $field;
            type EF = BinomialExtensionField<F, 4>;
            type Packed = <F as Field>::Packing;
            type Hash = PaddingFreeSponge<$permutation, 16, 8, 8>;
            type Compress = TruncatedPermutation<$permutation, 2, 8, 16>;
            type Challenger = DuplexChallenger<F, $permutation, 16, 8>;
            type Config<Dft, Mmcs> = StarkConfig<
                TwoAdicFriPcs<F, Dft, Mmcs, ExtensionMmcs<F, EF, Mmcs>>,
                EF,
                Challenger,
            >;

            type Stock =
                Config<Radix2DitParallel<F>, MerkleTreeMmcs<Packed, Packed, Hash, Compress, 2, 8>>;
            type Ours = Config<warpsum_field::Dft<F>, warpsum_hash::Mmcs<F>>;

            /// Grinding is off, because threads race for its witness.
            fn fri<M>(mmcs: M) -> FriParameters<ExtensionMmcs<F, EF, M>> {
                FriParameters {
                    batch_proof_of_work_bits: 0,
                    commit_proof_of_work_bits: 0,
                    query_proof_of_work_bits: 0,
                    ..FriParameters::new_benchmark(ExtensionMmcs::new(mmcs))
                }
            }

            pub struct Provers {
                stock: Stock,
                ours: Ours,
            }

            impl Provers {
                pub fn new(stream: &Stream) -> Self {
                    let mmcs =
                        MerkleTreeMmcs::new(Hash::new($standard()), Compress::new($standard()), 0);
                    let stock =
                        TwoAdicFriPcs::new(Radix2DitParallel::default(), mmcs.clone(), fri(mmcs));
                    let mmcs = warpsum_hash::Mmcs::new(stream, Poseidon2::standard(), 0);
                    let ours = TwoAdicFriPcs::new(
                        warpsum_field::Dft::new(stream),
                        mmcs.clone(),
                        fri(mmcs),
                    );
                    let challenger = Challenger::new($standard());
                    Self {
                        stock: Stock::new(stock, challenger.clone()),
                        ours: Ours::new(ours, challenger),
                    }
                }

                pub fn compare(&self, log_rows: usize) -> Result<crate::Times> {
                    let trace = || KeccakAir {}.generate_random_trace_rows((1 << log_rows) / 24, 1);
                    let (rows, start) = (trace(), Instant::now());
                    let proof = prove(&self.ours, &KeccakAir {}, rows, &[])
                        .map_err(|error| anyhow!("{error:?}"))?;
                    let ours = start.elapsed();
                    let (rows, start) = (trace(), Instant::now());
                    let expected = prove(&self.stock, &KeccakAir {}, rows, &[])
                        .map_err(|error| anyhow!("{error:?}"))?;
                    let stock = start.elapsed();

                    let written = serde_json::to_string(&proof)?;
                    ensure!(written == serde_json::to_string(&expected)?, "the proofs differ");
                    verify(&self.stock, &KeccakAir {}, &serde_json::from_str(&written)?, &[])
                        .map_err(|error| anyhow!("{error:?}"))?;
                    verify(&self.ours, &KeccakAir {}, &proof, &[])
                        .map_err(|error| anyhow!("{error:?}"))?;
                    Ok(crate::Times { ours, stock })
                }
            }
        }
    };
}

keccak_prover!(
    baby_bear,
    p3_baby_bear::BabyBear,
    p3_baby_bear::Poseidon2BabyBear<16>,
    p3_baby_bear::default_babybear_poseidon2_16
);
keccak_prover!(
    koala_bear,
    p3_koala_bear::KoalaBear,
    p3_koala_bear::Poseidon2KoalaBear<16>,
    p3_koala_bear::default_koalabear_poseidon2_16
);
