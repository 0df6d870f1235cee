//! A guest is run several times, and only the metered run may print.

use openvm_circuit::{
    arch::{
        EmptyMultiRowLayout, ExecutionError, PreflightExecutor, RecordArena, VmStateMut,
        instructions::{
            PhantomDiscriminant, SysPhantom, exe::VmExe, instruction::Instruction,
            program::DEFAULT_PC_STEP,
        },
    },
    system::{memory::online::TracingMemory, phantom::PhantomRecord},
};
use openvm_rv32im_transpiler::Rv32Phantom;
use openvm_sdk_config::SdkVmConfigExecutor;
use openvm_stark_backend::p3_field::{PrimeCharacteristicRing, PrimeField32};

use crate::{F, guest::is_phantom};

const PRINT: u16 = Rv32Phantom::PrintStr as u16;

/// The code alone, for replay, which proves nothing and so may differ from the program.
pub(super) fn without_prints(executable: &VmExe<F>) -> VmExe<F> {
    let mut program = executable.program.clone();
    let nothing = PhantomDiscriminant(SysPhantom::Nop as u16);
    for (instruction, _) in program.instructions_and_debug_infos.iter_mut().flatten() {
        if is_phantom(instruction, PRINT) {
            *instruction = Instruction::phantom(nothing, F::ZERO, F::ZERO, 0);
        }
    }
    VmExe::new(program)
}

/// An executor that records a print without making it.
pub(crate) struct Quiet(SdkVmConfigExecutor<F>);

impl From<SdkVmConfigExecutor<F>> for Quiet {
    fn from(executor: SdkVmConfigExecutor<F>) -> Self {
        Self(executor)
    }
}

impl<A> PreflightExecutor<F, A> for Quiet
where
    SdkVmConfigExecutor<F>: PreflightExecutor<F, A>,
    for<'a> A: RecordArena<'a, EmptyMultiRowLayout, &'a mut PhantomRecord>,
{
    #[inline]
    fn execute(
        &self,
        state: VmStateMut<F, TracingMemory, A>,
        instruction: &Instruction<F>,
    ) -> Result<(), ExecutionError> {
        if !is_phantom(instruction, PRINT) {
            return self.0.execute(state, instruction);
        }
        let operands = [instruction.a, instruction.b, instruction.c].map(|x| x.as_canonical_u32());
        *state.ctx.alloc(EmptyMultiRowLayout::default()) =
            PhantomRecord { pc: *state.pc, operands, timestamp: state.memory.timestamp };
        *state.pc += DEFAULT_PC_STEP;
        state.memory.increment_timestamp();
        Ok(())
    }

    fn get_opcode_name(&self, opcode: usize) -> String {
        self.0.get_opcode_name(opcode)
    }
}
