//! Inline PTX: integer and float arithmetic, predicates, jumps, loads and stores, shuffles, votes and barriers.
//!
//! Any other instruction that only computes is a fixed function of its operands.

use rustc_hash::FxHashMap;

use super::collectives::{Tally, source_lane};
use super::library::permute_bytes;
use super::{Label, Lowering, Outcome, Value, refuse};
use crate::exec::layout::Ty;
use crate::exec::number::{Lanewise, Scalar, extreme, lanewise, operator};
use crate::exec::program::{Coordinate, MeetKind, Op, Reg, ZERO};
use crate::ir::ptx::{self, Instruction, Jump};
use crate::ir::{Asm, BinaryOp, Intrinsic, Members, Operation};
use crate::warp::{WARP_SIZE, lane_of, warp_of};

/// The registers and labels of one `asm`, by name. Its operands are `%0` onwards.
#[derive(Default)]
struct Names {
    registers: FxHashMap<String, Reg>,
    labels: FxHashMap<String, Label>,
}

/// The types that an opcode names, in order.
fn types(instruction: &Instruction) -> Vec<Scalar> {
    let scalar = |modifier| {
        Some(match modifier {
            "pred" => Scalar::Bool,
            "s8" => Scalar::I8,
            "u8" | "b8" => Scalar::U8,
            "s16" => Scalar::I16,
            "u16" | "b16" => Scalar::U16,
            "s32" => Scalar::I32,
            "u32" | "b32" => Scalar::U32,
            "s64" => Scalar::I64,
            "u64" | "b64" => Scalar::U64,
            "f16" => Scalar::F16,
            "f32" => Scalar::F32,
            "f64" => Scalar::F64,
            _ => return None,
        })
    };
    instruction.opcode.split('.').filter_map(scalar).collect()
}

/// The operands, where `{a, b}` is one with two parts.
fn vectors<'t>(instruction: &Instruction<'t>) -> Vec<Vec<&'t str>> {
    let (mut all, mut is_inside) = (Vec::<Vec<&str>>::new(), false);
    for operand in &instruction.operands {
        let name = operand.trim_matches(|c: char| c == '{' || c == '}' || c.is_whitespace());
        match all.last_mut() {
            Some(open) if is_inside => open.push(name),
            _ => all.push(vec![name]),
        }
        is_inside = (is_inside || operand.starts_with('{')) && !operand.ends_with('}');
    }
    all
}

fn binary_operator(instruction: &Instruction) -> Option<BinaryOp> {
    let tests = [
        ("eq", BinaryOp::Eq),
        ("ne", BinaryOp::Ne),
        ("lt", BinaryOp::Lt),
        ("le", BinaryOp::Le),
        ("gt", BinaryOp::Gt),
        ("ge", BinaryOp::Ge),
    ];
    Some(match instruction.stem() {
        _ if ["hi", "wide", "sat", "cc"].into_iter().any(|modifier| instruction.has(modifier)) => return None,
        "setp" => tests.into_iter().find(|(name, _)| instruction.has(name))?.1,
        "add" => BinaryOp::Add,
        "sub" => BinaryOp::Sub,
        "mul" => BinaryOp::Mul,
        "div" => BinaryOp::Div,
        "rem" => BinaryOp::Rem,
        "shl" => BinaryOp::Shl,
        "shr" => BinaryOp::Shr,
        "and" => BinaryOp::BitAnd,
        "or" => BinaryOp::BitOr,
        "xor" => BinaryOp::BitXor,
        _ => return None,
    })
}

fn field_mask(width: u32) -> u64 {
    !u64::MAX.unbounded_shl(width & 0xff)
}

/// The function that an instruction computes from this many sources.
fn function(instruction: &Instruction, scalar: Scalar, sources: usize) -> Option<Lanewise> {
    let is_word = matches!(scalar, Scalar::I32 | Scalar::U32);
    Some(match (instruction.stem(), sources) {
        ("mov" | "cvta", 1) => lanewise!(|a: u64| a),
        ("not", 1) if scalar == Scalar::Bool => lanewise!(|a: bool| !a),
        ("not", 1) => lanewise!(|a: u64| !a),
        ("popc", 1) if is_word => lanewise!(|a: u32| a.count_ones()),
        ("clz", 1) if is_word => lanewise!(|a: u32| a.leading_zeros()),
        ("brev", 1) if is_word => lanewise!(|a: u32| a.reverse_bits()),
        ("bfind", 1) if instruction.opcode == "bfind.u32" => lanewise!(|a: u32| a.checked_ilog2().unwrap_or(u32::MAX)),
        ("min" | "max", 2) => extreme(scalar.promoted(), instruction.stem() == "max"),
        ("selp", 3) => lanewise!(|a: u64, b: u64, holds: bool| if holds { a } else { b }),
        ("mad", 3) if instruction.has("lo") => lanewise!(|a: u64, b: u64, c: u64| a.wrapping_mul(b).wrapping_add(c)),
        ("prmt", 3) if instruction.opcode == "prmt.b32" => lanewise!(|a: u32, b: u32, c: u32| permute_bytes(a, b, c)),
        ("bfe", 3) if !scalar.is_signed() => {
            lanewise!(|a: u64, first: u32, width: u32| a.unbounded_shr(first & 0xff) & field_mask(width))
        }
        (_, 2) => operator(binary_operator(instruction)?, scalar.promoted())?,
        _ => return None,
    })
}

impl<'u> Lowering<'u> {
    pub(super) fn assembly(&mut self, asm: &'u Asm) -> Outcome<()> {
        let (mut names, mut outputs) = (Names::default(), Vec::new());
        for (number, operand) in asm.outputs.iter().chain(&asm.inputs).enumerate() {
            let value = self.lvalue(operand)?;
            let is_output = number < asm.outputs.len();
            // Code that writes an `=` operand under a predicate counts on the variable's register.
            let is_read = !is_output
                || asm.constraints.get(number).is_some_and(|constraint| constraint.starts_with('+'))
                || matches!(value.place, super::Place::Register(..));
            let start = if is_read { self.read(value)? } else { ZERO };
            let own = self.snapshot(start);
            names.registers.insert(format!("%{number}"), own);
            outputs.extend(is_output.then_some((value, own)));
        }
        let text = asm.text.replace("%%", "%");
        for instruction in ptx::instructions(&text) {
            for name in &instruction.labels {
                let label = self.ptx_label(&mut names, name);
                self.place(label);
            }
            let next = self.label();
            if let Some(predicate) = instruction.predicate {
                let holds = self.source(&names, predicate, Scalar::Bool)?;
                self.jump_unless(holds, next);
            }
            self.instruction(&mut names, &instruction)?;
            self.place(next);
        }
        for (target, own) in outputs {
            let value = self.reinterpret(own, self.scalar(target.ty)?);
            self.write(target, value)?;
        }
        Ok(())
    }

    fn ptx_label(&mut self, names: &mut Names, name: &str) -> Label {
        *names.labels.entry(name.to_owned()).or_insert_with(|| self.label())
    }

    fn source(&mut self, names: &Names, operand: &str, scalar: Scalar) -> Outcome<Reg> {
        if let Some(negated) = operand.strip_prefix('!') {
            let holds = self.source(names, negated, scalar)?;
            return Ok(self.compute(lanewise!(|a: bool| !a), &[holds]));
        }
        let float_bits = operand.strip_prefix("0f").or(operand.strip_prefix("0F")).or(operand.strip_prefix("0d"));
        let bits = match (names.registers.get(operand), ptx::literal(operand)) {
            (Some(reg), _) => *reg,
            (_, Some(number)) => self.constant(scalar.from_i64(number)),
            _ if let Some(Ok(bits)) = float_bits.map(|digits| u64::from_str_radix(digits, 16)) => self.constant(bits),
            _ => self.special_register(operand).ok_or_else(|| format!("`{operand}` in PTX"))?,
        };
        Ok(self.reinterpret(bits, scalar))
    }

    pub(super) fn special_register(&mut self, name: &str) -> Option<Reg> {
        let of_rank = match name {
            "%laneid" => lanewise!(|rank: usize| lane_of(rank)),
            "%warpid" => lanewise!(|rank: usize| warp_of(rank)),
            "%lanemask_eq" => lanewise!(|rank: usize| 1u32 << lane_of(rank)),
            "%lanemask_lt" => lanewise!(|rank: usize| !(u32::MAX << lane_of(rank))),
            "%lanemask_le" => lanewise!(|rank: usize| !(u32::MAX << lane_of(rank) << 1)),
            "%lanemask_ge" => lanewise!(|rank: usize| u32::MAX << lane_of(rank)),
            "%lanemask_gt" => lanewise!(|rank: usize| u32::MAX << lane_of(rank) << 1),
            "WARP_SZ" => return Some(self.constant(WARP_SIZE as u64)),
            "%smid" => return Some(ZERO),
            "%tid.x" => return Some(self.coordinate(Coordinate::Thread(0))),
            "%tid.y" => return Some(self.coordinate(Coordinate::Thread(1))),
            "%ntid.x" => return Some(self.coordinate(Coordinate::BlockSize(0))),
            "%ctaid.x" => return Some(self.coordinate(Coordinate::Block(0))),
            _ => return None,
        };
        let rank = self.coordinate(Coordinate::Rank);
        Some(self.compute(of_rank, &[rank]))
    }

    fn deliver(&mut self, names: &Names, operand: &str, from: Reg) -> Outcome<()> {
        if operand != "_" {
            let to = *names.registers.get(operand.trim()).ok_or_else(|| format!("`{operand}` in PTX"))?;
            self.emit(Op::Move { to, from });
        }
        Ok(())
    }

    fn instruction(&mut self, names: &mut Names, instruction: &Instruction) -> Outcome<()> {
        let not_understood = || refuse(format!("`{}` in PTX", instruction.opcode));
        match (instruction.jump(), instruction.site()) {
            (Some(Jump::Branch(name)), _) => {
                let label = self.ptx_label(names, name);
                self.jump(label);
            }
            (Some(Jump::Exit), _) => self.emit(Op::Exit),
            (_, Some((_, intrinsic))) => self.ptx_collective(names, instruction, intrinsic)?,
            _ if instruction.opcode.starts_with(".reg") => {
                for declared in instruction.operands.iter().filter_map(|operand| operand.split_whitespace().last()) {
                    let (name, count) = declared.trim_end_matches('>').split_once('<').unwrap_or((declared, "0"));
                    let numbered = (0..count.parse().unwrap_or(0u8)).map(|number| format!("{name}{number}"));
                    for name in numbered.chain([name.to_owned()]) {
                        names.registers.insert(name, self.snapshot(ZERO));
                    }
                }
            }
            _ if matches!(instruction.stem(), "" | "membar" | "fence" | "prefetch" | "nanosleep") => {}
            _ if instruction.stem() == "trap" => self.emit(Op::Trap),
            _ if matches!(instruction.stem(), "ld" | "st") && !instruction.has("shared") => {
                self.ptx_access(names, instruction)?
            }
            _ if instruction.waits() || instruction.operands.len() < 2 => return not_understood(),
            _ if instruction.operands.iter().any(|operand| operand.contains('[')) => return not_understood(),
            _ => self.ptx_arithmetic(names, instruction)?,
        }
        Ok(())
    }

    fn ptx_arithmetic(&mut self, names: &Names, instruction: &Instruction) -> Outcome<()> {
        let (operands, types) = (vectors(instruction), types(instruction));
        let scalar = types.last().copied().unwrap_or(Scalar::U32);
        let mut sources = Vec::new();
        for operand in operands[1..].iter().flatten() {
            sources.push(self.source(names, operand, scalar)?);
        }
        let half = self.constant(scalar.bytes() * 4);
        let result = match (instruction.stem(), &operands[0][..], &sources[..]) {
            ("mov", [low, high], &[whole]) => {
                let upper = self.compute(lanewise!(|whole: u64, half: u32| whole.unbounded_shr(half)), &[whole, half]);
                self.deliver(names, low, whole)?;
                return self.deliver(names, high, upper);
            }
            (_, [_, _, ..], _) => return refuse(format!("`{}` of a vector in PTX", instruction.opcode)),
            ("mov", _, &[low, high]) => {
                let join =
                    lanewise!(|low: u64, high: u64, half: u32| low & field_mask(half) | high.unbounded_shl(half));
                self.compute(join, &[low, high, half])
            }
            ("cvt", _, &[value]) if types.len() == 2 && !scalar.is_float() => self.cast(value, scalar, types[0]),
            ("bfi", _, &[field, into, first, width]) => {
                let ones = lanewise!(|first: u32, width: u32| field_mask(width).unbounded_shl(first & 0xff));
                let mask = self.compute(ones, &[first, width]);
                let insert =
                    lanewise!(|field: u64, into: u64, mask: u64| into & !mask
                        | field.unbounded_shl(mask.trailing_zeros()) & mask);
                self.compute(insert, &[field, into, mask])
            }
            _ if let Some(function) = function(instruction, scalar, sources.len()) => self.compute(function, &sources),
            _ => {
                let values = Vec::from_iter(sources.iter().map(|source| Value::of(Ty::SIZE, *source)));
                let ty = Ty::of(if instruction.stem() == "setp" {
                    Scalar::Bool
                } else {
                    types.first().copied().unwrap_or(scalar)
                });
                let result = self.fixed_function(instruction.opcode, &values, ty, false)?;
                self.read(result)?
            }
        };
        self.deliver(names, operands[0][0], result)
    }

    fn ptx_access(&mut self, names: &Names, instruction: &Instruction) -> Outcome<()> {
        let (is_load, operands) = (instruction.stem() == "ld", vectors(instruction));
        let (Some(&scalar), [first, second]) = (types(instruction).last(), &operands[..]) else {
            return refuse(format!("`{}` in PTX", instruction.opcode));
        };
        let (values, address) = if is_load { (first, second[0]) } else { (second, first[0]) };
        let address = address.trim_matches(['[', ']']);
        let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
        let offset = ptx::literal(offset.trim()).ok_or("an address in PTX")? as u64;
        let start = self.source(names, base.trim(), Scalar::U64)?;
        let start = Value::at(Ty::VOID, self.snapshot(start));
        for (position, operand) in (0..).zip(values) {
            let cell = self.part(start, Ty::of(scalar), offset.wrapping_add(position * scalar.bytes()))?;
            if is_load {
                let value = self.read(cell)?;
                self.deliver(names, operand, value)?;
            } else {
                let value = self.source(names, operand, scalar)?;
                self.write(cell, value)?;
            }
        }
        Ok(())
    }

    fn ptx_collective(&mut self, names: &Names, instruction: &Instruction, intrinsic: Intrinsic) -> Outcome<()> {
        let (mut operands, mut mask) = (&instruction.operands[..], ZERO);
        match (intrinsic.members, operands.split_last()) {
            (Members::Mask, Some((last, rest))) => (mask, operands) = (self.source(names, last, Scalar::U32)?, rest),
            (Members::Implicit, _) => mask = self.converged(),
            _ => {}
        }
        let result = match (intrinsic.operation, operands) {
            (Operation::Sync, []) => self.meet(MeetKind::Sync, mask, ZERO, ZERO),
            (Operation::Sync, [_]) => {
                self.barrier(ZERO, Tally::Count);
                return Ok(());
            }
            (Operation::SyncVote, [_, _, vote]) => {
                let tallies = [("and", Tally::All), ("or", Tally::Any)];
                let tally = tallies.into_iter().find(|(name, _)| instruction.has(name)).map_or(Tally::Count, |it| it.1);
                let vote = self.source(names, vote, Scalar::Bool)?;
                self.barrier(vote, tally)
            }
            (Operation::ActiveMask, [_]) => mask,
            (Operation::Shuffle(mode), [to, value, operand, limits]) => {
                let [value, operand, limits] =
                    [value, operand, limits].map(|name| self.source(names, name, Scalar::U32));
                let operands = [self.lane(), operand?, limits?];
                let wanted = self.compute(source_lane(mode), &operands);
                let source = self.within_warp(wanted);
                let taken = self.meet(MeetKind::Shuffle(mode), mask, value?, source);
                let (to, in_range) = to.split_once('|').unwrap_or((to, "_"));
                let holds = self.compute(lanewise!(|wanted: usize| wanted < WARP_SIZE), &[wanted]);
                self.deliver(names, in_range, holds)?;
                return self.deliver(names, to, taken);
            }
            (operation, [_, vote]) => {
                let vote = self.source(names, vote, Scalar::Bool)?;
                let result = self.vote(operation, mask, vote)?;
                self.read(result)?
            }
            _ => return refuse(format!("`{}` in PTX", instruction.opcode)),
        };
        operands.first().map_or(Ok(()), |to| self.deliver(names, to, result))
    }
}
