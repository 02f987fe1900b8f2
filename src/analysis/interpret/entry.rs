//! The start of a run: the thread's coordinates, the root's arguments, and stand-ins for what no caller supplies.

use super::Interpreter;
use super::calls::Arguments;
use super::value::{Object, Place, Value};
use crate::analysis::Shape;
use crate::analysis::domain::{Freedom, Input, Int, Taint, Traits};
use crate::analysis::guesses::{self, Meaning};
use crate::assumption::AssumptionId;
use crate::ir::{BinaryOp, FunctionId, Name, Role, Type, TypeId, VarId};

impl<'u> Interpreter<'u> {
    pub(super) fn run_root(&mut self) {
        self.set_coordinates();
        let (root, function) = (self.root, &self.unit[self.root.function]);
        if root.is_library(self.unit) {
            let threads = if self.survey[root.function].uses.barrier { "thread of a block" } else { "lane of a warp" };
            self.suppose(AssumptionId::Callers.that(format!(
                "every {threads} calls `{}` together, and they agree on its integer arguments other than indices",
                function.name
            )));
        }
        let this = matches!(function.role, Role::Method | Role::Constructor | Role::Destructor)
            .then(|| self.stand_in_object());
        let args = self.stand_in_arguments(root.function, &root.args);
        let template_args = root.template_args.iter().map(|arg| arg.map(Int::of)).collect();
        let mut results = vec![self.invoke(root.function, this.clone(), args, template_args, None)];
        // Callers that are out of sight may use whatever the function hands back.
        let unit = self.unit;
        let references = function.params.iter().filter(|&&param| matches!(unit[unit[param].ty], Type::Reference(_)));
        let outputs: Vec<Place> = references.map(|&param| self.variable(param)).chain(this).collect();
        results.extend(outputs.iter().map(|output| self.peek(output)));
        for result in results {
            let used = self.scalar(&result);
            self.note_use(used);
        }
    }

    fn set_coordinates(&mut self) {
        self.rank = self.algebra.tabulate(|_, thread| thread as i64);
        let mut rest = self.rank;
        for axis in 0..3 {
            let extent = Int::of(self.shape.extents[axis].into());
            let thread = self.algebra.binary(BinaryOp::Rem, rest, extent);
            rest = self.algebra.binary(BinaryOp::Div, rest, extent);
            let blocks = self.root.grid[axis].map(i64::from);
            let free = Traits::uniform(Freedom::Free);
            let block = match blocks {
                Some(1) => Int::ZERO,
                _ => self.algebra.new_input(
                    Input::BlockIndex(axis),
                    Traits {
                        taint: Taint::BLOCK_INDEX,
                        range: (0, blocks.map_or(i64::MAX, |blocks| blocks - 1)),
                        ..free
                    },
                ),
            };
            let grid = blocks
                .map_or_else(|| self.algebra.new_input(Input::Given, Traits { range: (1, i64::MAX), ..free }), Int::of);
            for (special, value) in [thread, block, extent, grid].into_iter().enumerate() {
                self.coordinates[special][axis] = value;
            }
        }
    }

    /// An object as one of its constructors would leave it.
    fn stand_in_object(&mut self) -> Place {
        let function = &self.unit[self.root.function];
        let ty =
            self.unit.types.iter().position(|ty| matches!(ty, Type::Record(record) if Some(*record) == function.owner));
        let ty = ty.map_or(TypeId::UNKNOWN, |ty| TypeId(ty as u32));
        let rest = self.algebra.given(Freedom::Fixed);
        let record = function.owner.map(|record| &self.unit[record]);
        let object = Value::Object(std::rc::Rc::new(Object { record: function.owner, parts: Vec::new(), rest }));
        let this = self.place_of(object, ty);
        for field in record.iter().flat_map(|record| &record.fields) {
            if let Some(value) = self.thread_by_name(&field.name, field.ty) {
                let place = self.field_storage(this.clone(), &field.name);
                self.assign(&place, Value::Int(value), &function.key);
            }
        }
        let constructors = record
            .iter()
            .flat_map(|record| &record.methods)
            .copied()
            .filter(|&method| self.unit[method].role == Role::Constructor);
        let plain = constructors
            .filter(|&method| !self.survey[method].uses.site)
            .max_by_key(|&method| (self.survey[method].uses.thread[0], self.unit[method].params.len()));
        if let Some(constructor) = plain.filter(|_| function.role != Role::Constructor) {
            let (args, checkpoint, facts) =
                (self.stand_in_arguments(constructor, &[]), self.trace.checkpoint(), self.facts.clone());
            self.invoke(constructor, Some(this.clone()), args, Vec::new(), None);
            self.trace.rewind(checkpoint);
            self.facts = facts;
            self.entered.clear();
        }
        this
    }

    fn thread_by_name(&mut self, name: &str, ty: TypeId) -> Option<Int> {
        let is_index = matches!(self.unit[ty], Type::Int { .. } | Type::Unknown) && self.root.is_library(self.unit);
        let (op, meaning) = match guesses::meaning_of_variable(name).filter(|_| is_index)? {
            Meaning::Lane => (Some(BinaryOp::Rem), "the lane"),
            Meaning::Warp => (Some(BinaryOp::Div), "the warp's index"),
            _ => (None, "the thread's index in its block"),
        };
        let id = if self.root.is_library(self.unit) { AssumptionId::Callers } else { AssumptionId::NamedValue };
        self.suppose(id.that(format!("`{name}` is {meaning}")));
        Some(op.map_or(self.rank, |op| self.algebra.binary(op, self.rank, Int::WARP_SIZE)))
    }

    fn stand_in_arguments(&mut self, function: FunctionId, constants: &[Option<i64>]) -> Arguments<'u> {
        let params = self.unit[function].params.iter().enumerate();
        params
            .map(|(at, &param)| (self.stand_in(function, param, constants.get(at).copied().flatten()), None))
            .collect()
    }

    fn stand_in(&mut self, function: FunctionId, param: VarId, constant: Option<i64>) -> Value {
        let variable = &self.unit[param];
        let is_library = self.root.is_library(self.unit);
        let ty = match self.unit[variable.ty] {
            Type::Reference(ty)
                if matches!(self.unit[ty], Type::Bool | Type::Int { .. } | Type::Float { .. } | Type::Pointer(_))
                    && !variable.volatile =>
            {
                ty
            }
            _ => variable.ty,
        };
        if let Some(constant) =
            constant.filter(|_| matches!(self.unit[ty], Type::Bool | Type::Int { .. } | Type::Unknown))
        {
            return Value::Int(Int::of(constant));
        }
        if let Some(index) = self.thread_by_name(&variable.name, ty) {
            return Value::Int(index);
        }
        if is_library && guesses::indexes_neighbours(self.unit, &self.unit[function], param) {
            self.suppose(AssumptionId::Callers.that(format!("`{}` is the thread's index in its block", variable.name)));
            return Value::Int(self.rank);
        }
        let at = self.unit[function]
            .params
            .iter()
            .position(|&other| other == param)
            .filter(|_| function == self.root.function);
        let factors = at
            .and_then(|at| self.root.factors.get(at))
            .filter(|factors| factors.constant > 1 || factors.axis.is_some() || factors.sizes_block);
        if let (Some(factors), Type::Int { bytes: 4.., .. }) = (factors, &self.unit[ty]) {
            let extent = factors.axis.map_or(1, |axis| self.shape.extents[axis]);
            let freedom = if factors.sizes_block { Freedom::Fixed } else { Freedom::Free };
            let others = if factors.has_others { self.algebra.given(freedom) } else { Int::ONE };
            return Value::Int(self.algebra.scale(others, i64::from(factors.constant) * i64::from(extent)));
        }
        let value = match self.unit[ty] {
            Type::Float { .. } if is_library => self.algebra.unknown(),
            Type::Bool | Type::Int { .. } | Type::Unknown
                if is_library && guesses::is_exchanged(&self.unit[function], param) =>
            {
                self.algebra.unknown()
            }
            Type::Int { .. } if self.root.lanes_differ && function == self.root.function => {
                let partition = self.algebra.tables.tiles(1);
                self.algebra.fresh(Traits { partition, taint: Taint::DATA, ..Traits::uniform(Freedom::Free) })
            }
            // A library's callers keep to rules that it does not state.
            _ if is_library && !matches!(self.unit[ty], Type::Int { .. }) => self.algebra.given(Freedom::Fixed),
            _ => self.algebra.given(Freedom::Free),
        };
        if let Some(factors) = at.and_then(|at| self.root.factors.get(at)).filter(|factors| factors.checked > 1) {
            self.assert_multiple(value, factors.checked);
        }
        let typed = match self.unit[ty] {
            Type::Array { element, .. } => Value::Pointer(self.place_at(value, element)),
            _ => self.typed(Value::Int(value), ty),
        };
        self.trace.regions.entry(value.sym).and_modify(|region| region.name = variable.name.clone());
        typed
    }

    /// A compile-time constant whose value is out of sight. Sizes of warps and blocks get a likely value, for witnesses.
    pub(super) fn named_constant(&mut self, name: &Name) -> Int {
        if let Some(&value) = self.constants.get(name) {
            return value;
        }
        if let Some(subject) = guesses::compared_type(name) {
            self.met_flags = true;
            // A type is at most one of those that it is compared with. The second run takes it for the first of them.
            if self.root.flags_off {
                let is_first = self.constants.keys().all(|other| guesses::compared_type(other) != Some(subject));
                return *self.constants.entry(name.clone()).or_insert(Int::of(is_first.into()));
            }
        }
        let function = self.frames.last().map_or(&self.unit[self.root.function], |frame| frame.function);
        let guess_for = |shape: Shape| match guesses::counts_all_threads(self.unit, function, name) {
            true => Some(shape.threads().into()),
            false => guesses::constant(name, shape),
        };
        let guess = guess_for(self.shape);
        let follows_block = guess != guess_for(Shape { extents: self.shape.extents.map(|it| it + 1), ..self.shape });
        if let Some(guess) = guess {
            // The template arguments of a function that nothing calls are its callers' to choose.
            let id = if self.root.is_library(self.unit) { AssumptionId::Callers } else { AssumptionId::NamedValue };
            self.suppose(id.that(match follows_block {
                true => format!("`{name}` follows the size of the block, as its name suggests"),
                false => format!("`{name}` is {guess}, or the code is laid out alike for its other values"),
            }));
        }
        let value = guess.map_or_else(
            || self.algebra.new_input(Input::Given, Traits { range: (0, i64::MAX), ..Traits::uniform(Freedom::Fixed) }),
            Int::of,
        );
        self.constants.insert(name.clone(), value);
        value
    }
}
