//! Programs' files. OpenVM's decoders allocate whatever a header claims, so the claims are checked here.

use elf::{
    ElfBytes,
    abi::{PF_X, PT_LOAD},
    endian::LittleEndian,
    file::Class,
};
use openvm_circuit::arch::instructions::{
    exe::{FnBounds, SparseMemoryImage, VmExe},
    instruction::Instruction,
    program::Program,
};
use openvm_sdk_config::{SdkVmConfig, TranspilerConfig};
use openvm_transpiler::{FromElf, elf::Elf, openvm_platform::memory::MEM_SIZE};

use crate::{Error, F, Result, panics::caught, stored};

/// The most zeros that may follow the code in its own segment, and the most empty places in a
/// `.vmexe` beyond one for each instruction.
const MAX_PADDING: usize = 1 << 20;

fn refused(cause: impl ToString) -> Error {
    Error::Program(cause.to_string())
}

/// Transpiles an RV32IM ELF, with the instructions of every extension.
pub(crate) fn from_elf(bytes: &[u8]) -> Result<VmExe<F>> {
    caught(Error::Program, || {
        let elf = Elf::decode(&without_zeros(bytes)?, MEM_SIZE as u32).map_err(refused)?;
        VmExe::from_elf(elf, SdkVmConfig::standard().transpiler()).map_err(refused)
    })
}

/// The same program, whose data segments end where their bytes do. Memory starts as zeros anyway,
/// and OpenVM would keep each of them in a map.
fn without_zeros(bytes: &[u8]) -> Result<Vec<u8>> {
    const HEADER_BYTES: usize = 32;
    const MEMORY_SIZE_AT: usize = 20;
    let elf = ElfBytes::<LittleEndian>::minimal_parse(bytes).map_err(refused)?;
    if elf.ehdr.class != Class::ELF32 {
        return Err(refused("it is not a 32-bit ELF"));
    }
    let headers = elf.segments().into_iter().flatten().enumerate();
    let mut loaded = Vec::from_iter(
        headers.filter(|(_, header)| header.p_type == PT_LOAD && header.p_memsz > 0),
    );
    loaded.sort_by_key(|(_, header)| header.p_vaddr);

    let (mut trimmed, mut end, mut total) = (bytes.to_vec(), 0, 0);
    for (index, header) in loaded {
        if header.p_vaddr < end || header.p_vaddr + header.p_memsz > MEM_SIZE as u64 {
            return Err(refused(format!(
                "segment {index} overlaps another, or ends past the guest's memory"
            )));
        }
        let is_code = header.p_flags & PF_X != 0;
        let size = if is_code { header.p_memsz } else { header.p_memsz.min(header.p_filesz) };
        let at = elf.ehdr.e_phoff as usize + index * HEADER_BYTES + MEMORY_SIZE_AT;
        trimmed[at..at + 4].copy_from_slice(&(size as u32).to_le_bytes());
        (end, total) = (header.p_vaddr + header.p_memsz, total + size as usize);
    }
    if total > bytes.len() + MAX_PADDING {
        return Err(refused(format!(
            "its segments claim {total} bytes, and it has {}",
            bytes.len()
        )));
    }
    Ok(trimmed)
}

/// Decodes what `cargo openvm build` wrote.
pub(crate) fn from_vmexe(bytes: &[u8]) -> Result<VmExe<F>> {
    /// Each instruction with its place, and the number of places.
    type Code = (Vec<(Instruction<F>, u32)>, u32);
    type Stored = ((Code, u32), u32, SparseMemoryImage, FnBounds);

    let neither = |_| refused("it does not start as an ELF file does, nor decode as a .vmexe");
    let (((code, places), pc_base), pc_start, init_memory, fn_bounds): Stored =
        stored::from_bitcode(bytes).map_err(neither)?;
    if places as usize > 2 * code.len() + MAX_PADDING || code.iter().any(|&(_, at)| at >= places) {
        return Err(refused(format!(
            "its {} instructions do not fit its {places} places",
            code.len()
        )));
    }
    let mut instructions_and_debug_infos = vec![None; places as usize];
    for (instruction, at) in code {
        instructions_and_debug_infos[at as usize] = Some((instruction, None));
    }
    let program = Program { instructions_and_debug_infos, pc_base };
    Ok(VmExe { program, pc_start, init_memory, fn_bounds })
}
