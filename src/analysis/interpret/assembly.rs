//! Inline PTX.

use super::Interpreter;
use super::assembly_memory::Operands;
use super::flow::{Cause, Exit};
use super::value::{Party, Value};
use crate::analysis::Parting;
use crate::analysis::domain::Int;
use crate::analysis::survey::{Site, axis};
use crate::analysis::trace::Arrival;
use crate::ir::ptx::{self, Instruction, Jump};
use crate::ir::{Asm, BinaryOp, Members, Operation, Shuffle, Special};
use crate::source::Loc;
use crate::warp::{LAST_LANE, WARP_SIZE};

impl<'u> Interpreter<'u> {
    pub(super) fn execute_asm(&mut self, asm: &'u Asm, loc: &'u Loc) {
        let outputs: Vec<_> = asm.outputs.iter().map(|output| self.place(output)).collect();
        let mut operands: Vec<Int> = Vec::new();
        for output in &outputs {
            let old = self.peek(output);
            operands.push(self.scalar(&old));
        }
        for input in &asm.inputs {
            let value = self.evaluate(input);
            if let Value::Pointer(place) = &value {
                self.forget(place);
            }
            operands.push(self.scalar(&value));
        }
        // What the instructions that are not modelled may depend on.
        let mut everything = self.blend(&operands);
        let mut exact: Vec<Option<Int>> = vec![None; outputs.len()];
        let instructions = ptx::instructions(&asm.text);
        // What the instructions so far have put in the statement's own registers.
        let mut registers: Vec<(&str, Option<Int>)> = Vec::new();
        for instruction in &instructions {
            let value = |text: &str| match ptx::operand_number(text) {
                Some(number) => exact.get(number).copied().flatten().or(operands.get(number).copied()),
                None => registers.iter().rfind(|it| it.0 == text).map_or(ptx::literal(text).map(Int::of), |it| it.1),
            };
            let result = self.predicated(instruction, &Operands { value: &value, unknown: everything }, loc);
            registers
                .extend(instruction.operands.first().map(|&target| (target, result.filter(|_| !instruction.guarded))));
            everything = result.map_or(everything, |result| self.blend(&[everything, result]));
            if let Some(output) =
                instruction.operands.first().and_then(|first| exact.get_mut(ptx::operand_number(first)?))
            {
                *output = result.filter(|_| !instruction.guarded);
            }
        }
        if outputs.is_empty() {
            self.note_use(everything);
        }
        for (at, output) in outputs.iter().enumerate() {
            let value = exact[at].unwrap_or_else(|| self.blend(&[everything, Int::of(at as i64)]));
            self.assign(output, Value::Int(value), &asm.outputs[at].loc);
        }
        for instruction in &instructions {
            if let Some(jump @ (Jump::Exit | Jump::Return)) = instruction.jump() {
                self.leave_from_asm(jump, instruction.guarded.then_some(everything), loc);
            }
        }
    }

    /// `decided_by` is what says which threads leave, unless all do.
    fn leave_from_asm(&mut self, jump: Jump, decided_by: Option<Int>, loc: &'u Loc) {
        let exit = if jump == Jump::Exit { Exit::Thread } else { Exit::Return };
        let Some(operands) = decided_by else { return self.jump(exit, loc) };
        let (entry, first_jump, predicate) = (self.flow, self.jumps.len(), self.blend(&[operands, Int::ONE]));
        let leaves = self.algebra.truth(predicate);
        self.flow =
            self.narrowed(entry, leaves, Cause { parting: Parting::Branch, cond: None, taken: true, jump: None });
        self.jump(exit, loc);
        self.rejoin(entry, first_jump, |_| false);
    }

    /// A copy, a load or a store whose predicate is known runs for the threads for which that holds.
    fn predicated(&mut self, instruction: &Instruction, operands: &Operands, loc: &'u Loc) -> Option<Int> {
        let holds = instruction.predicate.filter(|_| matches!(instruction.stem(), "cp" | "ld" | "st"));
        let Some(holds) = holds.and_then(operands.value) else { return self.instruction(instruction, operands, loc) };
        let (everyone, holds) = (self.flow.active, self.algebra.truth(holds));
        self.flow.active = self.algebra.narrow(everyone, holds);
        let unguarded = Instruction {
            opcode: instruction.opcode,
            operands: instruction.operands.clone(),
            ..Instruction::default()
        };
        let result = self.instruction(&unguarded, operands, loc);
        self.flow.active = everyone;
        result
    }

    /// The result, for an instruction that is modelled or that depends on more than its operands.
    fn instruction(&mut self, instruction: &Instruction, operands: &Operands, loc: &'u Loc) -> Option<Int> {
        let (known, unknown) =
            (|at: usize| instruction.operands.get(at).and_then(|text| (operands.value)(text)), operands.unknown);
        let operand = |at: usize| known(at).unwrap_or(unknown);
        let Some((name, intrinsic)) = instruction.site() else {
            if let Some(loaded) = self.touch_by_instruction(instruction, operands, loc) {
                return Some(self.blend(&[loaded]));
            }
            // An address goes through these on its way from a pointer to an offset in shared memory.
            let is_address =
                |value: &Int| self.algebra.terms(value.sym).iter().any(|it| self.trace.regions.contains_key(&it.0));
            if matches!(instruction.stem(), "cvta" | "cvt")
                && let Some(address) = known(1).filter(is_address)
            {
                return Some(address);
            }
            if instruction.stem() == "setp"
                && instruction.has("ne")
                && let [Some(a), Some(b)] = [known(1), known(2)]
                && instruction.operands.len() == 3
            {
                return Some(self.algebra.binary(BinaryOp::Ne, a, b));
            }
            return match (instruction.stem(), instruction.operands.get(1).map(|source| source.trim_start_matches('%')))
            {
                ("membar" | "fence", _) => {
                    self.trace.fences.push(self.trace.accesses.len());
                    None
                }
                ("atom" | "elect" | "ldmatrix" | "mma" | "wmma" | "mbarrier", _) => Some(self.algebra.unknown()),
                ("mov", Some(register))
                    if instruction.operands[1].starts_with('%') && register.starts_with(char::is_alphabetic) =>
                {
                    Some(self.special_register(register))
                }
                _ => None,
            };
        };
        if intrinsic.members == Members::Block {
            let is_aligned = instruction.stem() == "bar" || instruction.has("aligned");
            let number = operand(usize::from(instruction.has("red")));
            self.note_numbered_barrier(number, if is_aligned { Arrival::Aligned } else { Arrival::Unaligned }, loc);
        }
        let party = match intrinsic.members {
            _ if instruction.guarded => Party::Unknown,
            Members::Block => Party::Block,
            Members::Mask => Party::Mask(operand(instruction.operands.len().saturating_sub(1))),
            Members::Implicit | Members::Group => Party::Implicit,
        };
        let args = match intrinsic.operation {
            Operation::Shuffle(kind) => {
                // The clamp packs `32 - width` above the last lane, which for `up` is the first.
                let usual_end = if kind == Shuffle::Up { 0 } else { LAST_LANE as i64 };
                let width = operand(3)
                    .as_constant()
                    .filter(|clamp| clamp & LAST_LANE as i64 == usual_end)
                    .map(|clamp| Int::of(WARP_SIZE as i64 - (clamp >> 8 & LAST_LANE as i64)));
                vec![operand(1), operand(2), width.unwrap_or(unknown)]
            }
            _ => vec![self.blend(&[unknown])],
        };
        Some(self.collective(&Site { loc: *loc, name, intrinsic, in_ptx: true }, loc, party, &args))
    }

    fn special_register(&mut self, register: &str) -> Int {
        let lane = self.algebra.binary(BinaryOp::Rem, self.rank, Int::WARP_SIZE);
        let own = self.algebra.binary(BinaryOp::Shl, Int::ONE, lane);
        let up_to_own = self.algebra.scale(own, 2).plus(-1);
        let (name, field) = register.split_once('.').unwrap_or((register, ""));
        match name {
            "laneid" => lane,
            "warpid" => self.algebra.binary(BinaryOp::Div, self.rank, Int::WARP_SIZE),
            "lanemask_eq" => own,
            "lanemask_lt" => own.plus(-1),
            "lanemask_le" => up_to_own,
            "lanemask_gt" => self.algebra.subtract(Int::ALL_LANES, up_to_own),
            "lanemask_ge" => self.algebra.subtract(Int::of(1 << WARP_SIZE), own),
            "tid" => self.coordinates[Special::ThreadIdx as usize][axis(field)],
            "ctaid" => self.coordinates[Special::BlockIdx as usize][axis(field)],
            "ntid" => self.coordinates[Special::BlockDim as usize][axis(field)],
            "nctaid" => self.coordinates[Special::GridDim as usize][axis(field)],
            _ => self.algebra.unknown(),
        }
    }
}
