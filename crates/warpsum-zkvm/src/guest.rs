use std::path::Path;

use openvm_circuit::arch::instructions::{
    LocalOpcode, SystemOpcode, exe::VmExe, instruction::Instruction, program::DEFAULT_PC_STEP,
};
use openvm_stark_backend::{p3_field::PrimeCharacteristicRing, p3_matrix::dense::RowMajorMatrix};
use openvm_transpiler::{FromElf, elf::Elf, openvm_platform::memory::MEM_SIZE};

use crate::{Error, F, Result, config::transpiler, files, panics::caught};

/// As large as the guest's memory.
const MAX_ELF_BYTES: u64 = MEM_SIZE as u64;
/// The address, the opcode and seven operands.
const PROGRAM_COLUMNS: usize = 9;

/// A program, transpiled for OpenVM.
#[derive(Clone, Debug)]
pub struct Guest {
    pub(crate) executable: VmExe<F>,
}

impl Guest {
    /// The built-in guest, which reveals π to 30 decimals as text.
    pub fn builtin() -> Result<Self> {
        Self::from_elf(include_bytes!("../guests/pi.elf"))
    }

    /// Reads an RV32IM ELF file.
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_elf(&files::read(path, MAX_ELF_BYTES)?)
    }

    /// Transpiles an RV32IM ELF.
    pub fn from_elf(bytes: &[u8]) -> Result<Self> {
        if !bytes.starts_with(b"\x7fELF") {
            return Err(Error::Program("it does not start as an ELF file does".into()));
        }
        caught(Error::Program, || {
            let elf =
                Elf::decode(bytes, MEM_SIZE as u32).map_err(|e| Error::Program(e.to_string()))?;
            if elf.instructions.is_empty() {
                return Err(Error::Program("it has no code".into()));
            }
            let executable =
                VmExe::from_elf(elf, transpiler()).map_err(|e| Error::Program(e.to_string()))?;
            Ok(Self { executable })
        })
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
