//! Turns a kernel into the flat form.
//!
//! Each call is written out where it stands. So a reference, a lambda's capture and a template's open type are all
//! settled here, and the machine sees only registers and addresses. A statement that cannot be lowered becomes
//! `Op::Unknown`.

mod builtins;
mod calls;
mod collectives;
mod emit;
mod expressions;
mod groups;
mod library;
mod objects;
mod operators;
mod ptx;
mod sketch;
mod statements;
mod types;
mod variables;

use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::Ty;
use super::number::{Scalar, mix};
use super::program::{Global, Object, Op, Program, Reg, global_region, start_of};
use crate::ir::{FunctionId, Name, Stmt, Unit, VarId};
use crate::source::Loc;

/// What the source of a kernel leaves open.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choices {
    /// Template parameters and other constants, by name.
    pub constants: Vec<(Name, i64)>,
    /// An open type is `float`, and not `int`.
    pub floats: bool,
    /// A thread leaves each loop after this many trips.
    pub most_trips: Option<u32>,
}

/// Why some code cannot be run.
type Outcome<T> = Result<T, Name>;

fn refuse<T>(reason: impl Into<Name>) -> Outcome<T> {
    Err(reason.into())
}

#[derive(Clone, Copy, Debug)]
enum Place {
    /// With the variable that lives there, if one does.
    Register(Reg, Option<VarId>),
    Memory {
        address: Reg,
        offset: u32,
    },
    /// A bit-field, by its first bit and its width within a word of its type.
    Bits {
        address: Reg,
        offset: u32,
        bits: (u32, u32),
    },
}

/// What an expression comes to. It has not been loaded yet, so it can be stored to as well.
#[derive(Clone, Copy, Debug)]
struct Value {
    ty: Ty,
    place: Place,
}

#[derive(Clone, Copy)]
struct Label(usize);

/// Where a jump goes, and how many of the objects that await their destructors are alive there.
#[derive(Clone, Copy)]
struct Target {
    label: Label,
    alive: usize,
}

/// The names that a function, or a lambda made in it, can see.
#[derive(Clone)]
struct Scope {
    variables: FxHashMap<VarId, Value>,
    this: Option<Value>,
    template_values: Vec<(Name, i64)>,
    /// What an open type is taken to be.
    stand_in: Scalar,
}

/// One call that is being written out.
struct Frame {
    function: FunctionId,
    scope: Scope,
    /// Where the result goes. If the function's type is open, its first `return` says.
    result: Option<Value>,
    returns_reference: bool,
    exit: Target,
    breaks: Vec<Target>,
    continues: Vec<Target>,
    labels: FxHashMap<Name, Label>,
    cases: FxHashMap<*const Stmt, Label>,
}

/// How many registers and how many bytes of the frame are in use.
#[derive(Clone, Copy, Default)]
struct Room {
    registers: u32,
    bytes: u32,
}

struct Lowering<'u> {
    unit: &'u Unit,
    choices: &'u Choices,
    program: Program,
    constants: FxHashMap<u64, u32>,
    labels: Vec<Option<u32>>,
    /// The statement that is being lowered, and its function.
    loc: Loc,
    function: FunctionId,
    used: Room,
    /// This much stays in use after its scope, since a closure or a result may outlive that.
    kept: Room,
    frames: Vec<Frame>,
    /// The objects that await their destructors, oldest first.
    alive: Vec<Value>,
    closures: Vec<(FunctionId, Scope)>,
    /// Shared and global variables.
    statics: FxHashMap<VarId, Value>,
    dynamic_shared: Option<Reg>,
    /// The scalars that need an address, and so cannot live in registers.
    addressed: FxHashSet<VarId>,
}

pub fn lower(unit: &Unit, kernel: FunctionId, choices: &Choices) -> Program {
    // Which variables need an address shows only after they have been given a register.
    let mut addressed = FxHashSet::default();
    loop {
        let known = addressed.len();
        let mut lowering = Lowering::new(unit, choices, addressed);
        lowering.kernel(kernel);
        if lowering.addressed.len() == known {
            return lowering.finish();
        }
        addressed = lowering.addressed;
    }
}

impl<'u> Lowering<'u> {
    fn new(unit: &'u Unit, choices: &'u Choices, addressed: FxHashSet<VarId>) -> Self {
        let nothing = Object { name: "".into(), bytes: 0, in_frame: None };
        Lowering {
            unit,
            choices,
            program: Program { constants: vec![0], objects: vec![nothing], ..Program::default() },
            constants: FxHashMap::from_iter([(0, 0)]),
            labels: Vec::new(),
            loc: Loc::default(),
            function: FunctionId(0),
            used: Room::default(),
            kept: Room::default(),
            frames: Vec::new(),
            alive: Vec::new(),
            closures: Vec::new(),
            statics: FxHashMap::default(),
            dynamic_shared: None,
            addressed,
        }
    }

    /// Each parameter is copied from a region of its own, which the world fills.
    fn kernel(&mut self, kernel: FunctionId) {
        let function = &self.unit[kernel];
        let stand_in = if self.choices.floats { Scalar::F32 } else { Scalar::I32 };
        let template_values = function.template_values.clone();
        (self.loc, self.function) = (function.key, kernel);
        self.enter(kernel, Scope { variables: FxHashMap::default(), this: None, template_values, stand_in });
        self.attempt(|lowering| {
            for (position, &parameter) in function.params.iter().enumerate() {
                let (variable, region) = (&lowering.unit[parameter], global_region(mix(position as u64, 2)));
                let ty = lowering.ty(variable.ty)?;
                lowering.program.parameters.push(Global { name: variable.name.clone(), region, ty, initial: None });
                let given = Value::at(ty, lowering.constant(start_of(region)));
                let own = match lowering.program.layouts[ty] {
                    super::layout::Kind::Reference(to) => Value::at(to, lowering.read(given)?),
                    _ => lowering.copy_of(given, Some(parameter))?,
                };
                lowering.bind(parameter, own);
            }
            Ok(())
        });
        self.statement(&function.body);
        self.leave();
        self.emit(Op::Exit);
    }

    fn finish(mut self) -> Program {
        for op in &mut self.program.ops {
            if let Op::Jump(target) | Op::Unless(_, target) = op {
                match self.labels[*target as usize] {
                    Some(pc) => *target = pc,
                    None => *op = Op::Unknown("a jump to a label that is not in sight".into()),
                }
            }
        }
        self.program.thresholds.sort_unstable();
        self.program.thresholds.dedup();
        self.program
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the kernel has a frame")
    }

    fn scope(&self) -> &Scope {
        &self.frames.last().expect("the kernel has a frame").scope
    }
}
