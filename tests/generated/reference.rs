//! What a kernel computes in lock step: each operation runs for all active threads before the next begins.
//!
//! It uses nothing from the product. A kernel whose result was open even in lock step is refused.

use std::collections::{HashMap, HashSet};

use crate::memory::{Memory, Path};
use crate::syntax::{Expr, Kernel, Op, Shuffle, Stmt, Unary, Vote};

/// The error says why the result is not defined.
pub type Defined<T> = Result<T, &'static str>;
/// `None` was never written, or came from an absent lane. It may be computed with, but must decide nothing.
pub type Value = Option<u32>;
/// In ascending order.
type Threads = Vec<usize>;

const MOST_TRIPS: usize = 64;
const RESULT: &str = "the result";

/// Element `index` of `in`. `extra` goes on where `in` ends. The generated `main` has the same formula.
fn input(index: u32) -> u32 {
    (index.wrapping_mul(2654435761).wrapping_add(12345) >> 9) % 1000
}

/// The contents of `out` after the launch.
pub fn run(kernel: &Kernel) -> Defined<Vec<u32>> {
    let (size, threads) = (kernel.block_size() as usize, kernel.threads());
    let mut memory = Memory::default();
    let out = memory.allocate((0..=threads).map(|_| Some(0)));
    let all = memory.allocate((0..threads).map(|index| Some(input(index))));
    let extra = memory.allocate((0..kernel.n).map(|index| Some(input(threads + index))));
    for index in 0..kernel.blocks {
        memory.start_block();
        let [x, y, z] = kernel.shape;
        let uniform = [("out", out), ("in", all), ("extra", extra), ("n", kernel.n), ("blockIdx.x", index)]
            .into_iter()
            .chain([("blockDim.x", x), ("blockDim.y", y), ("blockDim.z", z), ("warpSize", 32)])
            .map(|(name, value)| (name, vec![Some(value); size]));
        let varying = [("threadIdx.x", 1, x), ("threadIdx.y", x, y), ("threadIdx.z", x * y, z)]
            .map(|(name, unit, extent)| (name, (0..size as u32).map(|rank| Some(rank / unit % extent)).collect()));
        let mut block = Block {
            kernel,
            size,
            memory: &mut memory,
            frames: vec![uniform.chain(varying).collect()],
            exited: vec![false; size],
            path: Path::default(),
            branches: 0,
            barriers: 0,
        };
        block.statements(&kernel.body, (0..size).collect(), &mut Jumps::default())?;
    }
    memory.values(out).ok_or("an undefined value is output")
}

/// The threads that wait at the end of the innermost loop, and at the end of its body.
#[derive(Default)]
struct Jumps {
    broke: Threads,
    continued: Threads,
}

struct Block<'a> {
    kernel: &'a Kernel,
    size: usize,
    memory: &'a mut Memory,
    /// The variables of the kernel, then of each call, with a value for each thread.
    frames: Vec<HashMap<&'a str, Vec<Value>>>,
    exited: Vec<bool>,
    path: Path,
    branches: u32,
    barriers: u32,
}

fn merged(mut threads: Threads, others: Threads) -> Threads {
    threads.extend(others);
    threads.sort_unstable();
    threads
}

fn known(value: Value) -> Defined<u32> {
    value.ok_or("an undefined value decides something")
}

impl<'a> Block<'a> {
    /// Returns the threads that reach the end.
    fn statements(&mut self, body: &'a [Stmt], active: Threads, jumps: &mut Jumps) -> Defined<Threads> {
        body.iter().try_fold(
            active,
            |active, next| if active.is_empty() { Ok(active) } else { self.statement(next, active, jumps) },
        )
    }

    fn statement(&mut self, statement: &'a Stmt, mut active: Threads, jumps: &mut Jumps) -> Defined<Threads> {
        match statement {
            Stmt::Shared { name, length, .. } => {
                let address = self.memory.allocate((0..*length).map(|_| None));
                self.set(name, &vec![Some(address); self.size], &active);
            }
            Stmt::Let { ty, name, value } => {
                let mut values = self.evaluate(value, &active)?;
                if *ty == "unsigned short" {
                    values.iter_mut().flatten().for_each(|value| *value &= 0xffff);
                }
                self.set(name, &values, &active);
            }
            Stmt::Assign(target, op, value) => {
                let mut values = self.evaluate(value, &active)?;
                if let Some(op) = op {
                    values = combine(*op, &self.evaluate(target, &active)?, &values);
                }
                self.write(target, &values, &active)?;
            }
            Stmt::AtomicAdd(target, value) => {
                let values = self.evaluate(value, &active)?;
                for (thread, address) in self.addresses(target, &active)? {
                    self.memory.atomic_add(address, values[thread])?;
                }
            }
            Stmt::If(test, then, otherwise) => {
                let (yes, no) = self.split(test, &active)?;
                active = self.branch([(then, yes), (otherwise, no)], jumps)?;
            }
            Stmt::For { name, first, test, step: (op, step), body } => {
                let values = self.evaluate(first, &active)?;
                self.set(name, &values, &active);
                let mut done = Threads::new();
                for _ in 0..MOST_TRIPS {
                    let (staying, leaving) = self.split(test, &active)?;
                    let mut jumps = Jumps::default();
                    active = merged(self.statements(body, staying, &mut jumps)?, jumps.continued);
                    done = merged(merged(done, leaving), jumps.broke);
                    if active.is_empty() {
                        return Ok(done);
                    }
                    let values = combine(*op, &self.get(name), &self.evaluate(step, &active)?);
                    self.set(name, &values, &active);
                }
                return Err("a loop that does not end");
            }
            Stmt::Break => jumps.broke.append(&mut active),
            Stmt::Continue => jumps.continued.append(&mut active),
            Stmt::Return(Some(value)) => {
                let values = self.evaluate(value, &active)?;
                self.set(RESULT, &values, &std::mem::take(&mut active));
            }
            Stmt::Return(None) => active.drain(..).for_each(|thread| self.exited[thread] = true),
            Stmt::Barrier => self.barrier(&active),
            Stmt::SyncWarp => {}
        }
        Ok(active)
    }

    /// Old hardware paired the barriers of two arms in order. That is taken as meant only where the arms plainly match.
    fn branch(&mut self, arms: [(&'a [Stmt], Threads); 2], jumps: &mut Jumps) -> Defined<Threads> {
        let mut phases =
            arms.each_ref().map(|(body, _)| body.split(|next| matches!(next, Stmt::Barrier)).collect::<Vec<_>>());
        if phases[0].len() != phases[1].len() {
            phases = arms.each_ref().map(|(body, _)| vec![*body]);
        }
        let (outer, serial, mut waits_alone) = (self.path.clone(), self.branches, [false; 2]);
        let mut threads = arms.map(|(_, threads)| threads);
        self.branches += 1;
        for (phase, (then, otherwise)) in phases[0].iter().zip(&phases[1]).enumerate() {
            if phase > 0 {
                self.barrier(&threads.concat());
            }
            for (arm, active) in threads.iter_mut().enumerate() {
                let barriers = self.barriers;
                self.path = outer.iter().copied().chain([(serial, arm == 0)]).collect();
                *active = self.statements([then, otherwise][arm], std::mem::take(active), jumps)?;
                waits_alone[arm] |= self.barriers > barriers;
            }
        }
        self.path = outer;
        if waits_alone == [true; 2] || (waits_alone != [false; 2] && phases[0].len() > 1) {
            return Err("barriers in two arms that do not match");
        }
        let [yes, no] = threads;
        Ok(merged(yes, no))
    }

    fn barrier(&mut self, active: &[usize]) {
        let mut met = self.exited.clone();
        active.iter().for_each(|&thread| met[thread] = true);
        self.memory.barrier(met);
        self.barriers += 1;
    }

    fn get(&self, name: &str) -> Vec<Value> {
        self.frames.last().unwrap().get(name).unwrap_or_else(|| &self.frames[0][name]).clone()
    }

    fn set(&mut self, name: &'a str, values: &[Value], active: &[usize]) {
        let variable = self.frames.last_mut().unwrap().entry(name).or_insert_with(|| vec![None; values.len()]);
        active.iter().for_each(|&thread| variable[thread] = values[thread]);
    }

    fn write(&mut self, target: &'a Expr, values: &[Value], active: &[usize]) -> Defined<()> {
        if let Expr::Name(name) = target {
            self.set(name, values, active);
            return Ok(());
        }
        let mut written = HashSet::new();
        for (thread, address) in self.addresses(target, active)? {
            if !written.insert(address) {
                return Err("two lanes store to one address at once");
            }
            self.memory.store(address, values[thread], thread, &self.path)?;
        }
        Ok(())
    }

    fn addresses(&mut self, element: &'a Expr, active: &[usize]) -> Defined<Vec<(usize, u32)>> {
        let Expr::Element(array, index) = element else { panic!("{element:?} has no address") };
        let addresses = combine(Op::Add, &self.get(array), &self.evaluate(index, active)?);
        active.iter().map(|&thread| Ok((thread, known(addresses[thread])?))).collect()
    }

    /// The threads for which the test holds, and the others.
    fn split(&mut self, test: &'a Expr, active: &[usize]) -> Defined<(Threads, Threads)> {
        let values = self.evaluate(test, active)?;
        active.iter().try_for_each(|&thread| known(values[thread]).map(drop))?;
        Ok(active.iter().partition(|&&thread| values[thread] != Some(0)))
    }

    /// A value for each thread of the block. Only those of the active threads mean anything.
    fn evaluate(&mut self, expr: &'a Expr, active: &[usize]) -> Defined<Vec<Value>> {
        let mut result = vec![None; self.size];
        match expr {
            Expr::Number(number) => result.fill(Some(*number)),
            Expr::Name(name) => result = self.get(name),
            Expr::Element(..) => {
                for (thread, address) in self.addresses(expr, active)? {
                    result[thread] = self.memory.load(address, thread, &self.path)?;
                }
            }
            Expr::Unary(op, operand) => {
                result =
                    self.evaluate(operand, active)?.iter().map(|value| value.map(|value| apply(*op, value))).collect();
            }
            Expr::Binary(op @ (Op::And | Op::Or), left, right) => {
                let (yes, no) = self.split(left, active)?;
                let values = self.evaluate(right, if *op == Op::And { &yes } else { &no })?;
                result.fill(Some((*op == Op::Or).into()));
                for thread in if *op == Op::And { yes } else { no } {
                    result[thread] = values[thread].map(|value| (value != 0).into());
                }
            }
            Expr::Binary(op, left, right) => {
                result = combine(*op, &self.evaluate(left, active)?, &self.evaluate(right, active)?)
            }
            Expr::Choice(test, then, otherwise) => {
                let (yes, no) = self.split(test, active)?;
                let values = self.evaluate(then, &yes)?;
                result = self.evaluate(otherwise, &no)?;
                yes.into_iter().for_each(|thread| result[thread] = values[thread]);
            }
            Expr::Shuffle { kind, value, source, width, .. } => {
                let (values, sources) = (self.evaluate(value, active)?, self.evaluate(source, active)?);
                for &thread in active {
                    let from = source_thread(*kind, thread, known(sources[thread])? as usize, *width as usize);
                    result[thread] = active.binary_search(&from).ok().and_then(|_| values[from]);
                }
            }
            Expr::Vote(kind, _, test) => {
                let (yes, no) = self.split(test, active)?;
                let ballot = |voters: &[usize], warp| {
                    voters.iter().filter(|&voter| voter / 32 == warp).fold(0, |bits, voter| bits | 1 << (voter % 32))
                };
                for &thread in active {
                    result[thread] = Some(match kind {
                        Vote::Any => (ballot(&yes, thread / 32) != 0).into(),
                        Vote::All => (ballot(&no, thread / 32) == 0).into(),
                        Vote::Ballot => ballot(&yes, thread / 32),
                        Vote::BlockCount => yes.len() as u32,
                    });
                }
                if *kind == Vote::BlockCount {
                    self.barrier(active);
                }
            }
            Expr::Call(helper, arguments) => {
                let helper = &self.kernel.helpers[*helper];
                let mut frame = HashMap::from([(RESULT, result)]);
                for ((_, name), argument) in helper.params.iter().zip(arguments) {
                    frame.insert(name, self.evaluate(argument, active)?);
                }
                self.frames.push(frame);
                self.statements(&helper.body, active.to_vec(), &mut Jumps::default())?;
                result = self.get(RESULT);
                self.frames.pop();
            }
        }
        Ok(result)
    }
}

/// From the PTX ISA's account of `shfl`. A lane whose source is past its segment keeps its own value.
fn source_thread(kind: Shuffle, thread: usize, argument: usize, width: usize) -> usize {
    let first = thread / width * width;
    match kind {
        Shuffle::Index => first + argument % width,
        Shuffle::Up if thread >= first + argument => thread - argument,
        Shuffle::Down if thread + argument < first + width => thread + argument,
        Shuffle::Xor if thread ^ argument < first + width => thread ^ argument,
        _ => thread,
    }
}

fn apply(op: Unary, value: u32) -> u32 {
    match op {
        Unary::Not => (value == 0).into(),
        Unary::CountBits => value.count_ones(),
        Unary::Reciprocal => (1.0 / (value % 97 + 3) as f32).to_bits(),
        Unary::FloatBits => value,
        Unary::LowByte => value & 0xff,
    }
}

fn combine(op: Op, left: &[Value], right: &[Value]) -> Vec<Value> {
    let one = |a: u32, b: u32| {
        Some(match op {
            Op::Add => a.wrapping_add(b),
            Op::FloatAdd => (f32::from_bits(a) + f32::from_bits(b)).to_bits(),
            Op::Sub => a.wrapping_sub(b),
            Op::Mul => a.wrapping_mul(b),
            Op::Div => a.checked_div(b)?,
            Op::Rem => a.checked_rem(b)?,
            Op::ShiftLeft => a.checked_shl(b)?,
            Op::ShiftRight => a.checked_shr(b)?,
            Op::BitAnd => a & b,
            Op::BitXor => a ^ b,
            Op::Max => a.max(b),
            Op::Less => (a < b).into(),
            Op::AtLeast => (a >= b).into(),
            Op::Greater => (a > b).into(),
            Op::Equal => (a == b).into(),
            Op::And | Op::Or => unreachable!("these do not evaluate both sides"),
        })
    };
    left.iter().zip(right).map(|(a, b)| one((*a)?, (*b)?)).collect()
}
