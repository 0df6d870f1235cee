use std::path::Path;

use openvm_circuit::{
    arch::instructions::{
        LocalOpcode, SystemOpcode, exe::VmExe, instruction::Instruction, program::DEFAULT_PC_STEP,
    },
    system::memory::merkle::public_values::PUBLIC_VALUES_AS,
};
use openvm_stark_backend::{
    p3_field::{PrimeCharacteristicRing, PrimeField32},
    p3_matrix::dense::RowMajorMatrix,
};
use openvm_transpiler::openvm_platform::memory::MEM_SIZE;
use tracing::info_span;

use crate::{Error, F, Result, executable};

/// As large as the guest's memory.
const MAX_PROGRAM_BYTES: u64 = MEM_SIZE as u64;
const ELF_MAGIC: &[u8] = b"\x7fELF";
/// The address, the opcode and seven operands.
const PROGRAM_COLUMNS: usize = 9;

/// A program, transpiled for OpenVM.
#[derive(Clone, Debug)]
pub struct Guest {
    pub(crate) executable: VmExe<F>,
}

/// Whether this is the hint or debugging instruction with this discriminant.
pub(crate) fn is_phantom(instruction: &Instruction<F>, discriminant: u16) -> bool {
    instruction.opcode == SystemOpcode::PHANTOM.global_opcode()
        && instruction.c.as_canonical_u32() as u16 == discriminant
}

impl Guest {
    /// The built-in guest, which reveals π to 30 decimals as text.
    pub fn builtin() -> Result<Self> {
        Self::from_elf(include_bytes!("../guests/pi.elf"))
    }

    /// Reads an RV32IM ELF, or a `.vmexe` that `cargo openvm build` wrote.
    pub fn read(path: &Path) -> Result<Self> {
        let _phase = info_span!("program").entered();
        let bytes = warpsum_files::read(path, MAX_PROGRAM_BYTES)?;
        if bytes.starts_with(ELF_MAGIC) {
            return Self::from_elf(&bytes);
        }
        Self::new(executable::from_vmexe(&bytes)?)
    }

    /// Transpiles an RV32IM ELF, with the instructions of every extension.
    pub fn from_elf(bytes: &[u8]) -> Result<Self> {
        Self::new(executable::from_elf(bytes)?)
    }

    /// A program that is already transpiled.
    pub fn new(executable: VmExe<F>) -> Result<Self> {
        let program = &executable.program;
        if program.pc_base as usize + program.len() * DEFAULT_PC_STEP as usize > MEM_SIZE {
            return Err(Error::Program("its code ends past the guest's memory".into()));
        }
        let guest = Self { executable };
        if guest.instructions().next().is_none() {
            return Err(Error::Program("it has no code".into()));
        }
        // The interpreters index the address spaces unchecked.
        let space =
            guest.instructions().flat_map(|i| [i.d, i.e]).map(|x| x.as_canonical_u32()).max();
        if let Some(space) = space.filter(|&space| space > PUBLIC_VALUES_AS) {
            return Err(Error::Program(format!(
                "it uses address space {space}, which is not supported"
            )));
        }
        Ok(guest)
    }

    /// The program as `openvm-sdk` takes it.
    pub fn executable(&self) -> &VmExe<F> {
        &self.executable
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = &Instruction<F>> {
        let entries = self.executable.program.instructions_and_debug_infos.iter();
        entries.flatten().map(|(instruction, _)| instruction)
    }

    /// The cached trace of the program AIR, whose commitment identifies the code.
    pub fn trace(&self) -> RowMajorMatrix<F> {
        let program = &self.executable.program;
        let mut code = Vec::from_iter(
            program.enumerate_by_pc().into_iter().map(|(pc, instruction, _)| (pc, instruction)),
        );
        // OpenVM pads with exits that fail.
        let exit = Instruction::from_usize(SystemOpcode::TERMINATE.global_opcode(), [0, 0, 1]);
        let padding = code.len() as u32..code.len().next_power_of_two() as u32;
        code.extend(padding.map(|row| (program.pc_base + row * DEFAULT_PC_STEP, exit.clone())));

        let row = |(pc, Instruction { opcode, a, b, c, d, e, f, g })| -> [F; PROGRAM_COLUMNS] {
            [F::from_u32(pc), opcode.to_field(), a, b, c, d, e, f, g]
        };
        RowMajorMatrix::new(code.into_iter().flat_map(row).collect(), PROGRAM_COLUMNS)
    }
}
