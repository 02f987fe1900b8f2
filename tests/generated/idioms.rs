//! The ways in which generated threads talk to each other: votes, shuffles, and exchanges through shared memory.

use crate::generate::{Generator, Group, Scope};
use crate::syntax::Op::*;
use crate::syntax::*;

/// `for (int name = first; name > last; name >>= 1)`.
fn halving(name: &str, first: u32, last: u32, body: Vec<Stmt>) -> Stmt {
    Stmt::For {
        name: name.into(),
        first: first.into(),
        test: binary(name, Greater, last),
        step: (ShiftRight, 1.into()),
        body,
    }
}

/// `for (int name = 1; name < end; name <<= 1)`.
fn doubling(name: &str, end: u32, body: Vec<Stmt>) -> Stmt {
    Stmt::For { name: name.into(), first: 1.into(), test: binary(name, Less, end), step: (ShiftLeft, 1.into()), body }
}

fn guarded_by(test: Option<Expr>, statement: Stmt) -> Stmt {
    test.into_iter().fold(statement, |statement, test| when(test, vec![statement]))
}

impl Generator {
    pub fn warp_idiom(&mut self, scope: &Scope) -> Vec<Stmt> {
        match self.rng.u32(..16) {
            0..3 => self.voting(scope),
            3..5 => self.shuffling(scope),
            5 | 6 => self.shuffle_tree(),
            7..10 => self.exchange(scope),
            10 => self.broadcast(scope),
            11 => self.scan(scope),
            12 | 13 => self.exchange_by_data(scope),
            _ => self.warp_tail(scope),
        }
    }

    pub fn block_idiom(&mut self, scope: &Scope) -> Vec<Stmt> {
        let size = self.kernel.block_size();
        match self.rng.u32(..10) {
            0..3 if size >= 64 && size.is_power_of_two() => self.block_reduction(scope),
            3 => vec![update(self.variable(), Add, self.vote(Vote::BlockCount, binary(binary("x", Rem, 3), Equal, 0)))],
            4 if !self.kernel.is_correct => {
                let (array, uniform) = (self.array("unsigned", size), self.pick(&[Group::Lane, Group::Warp]));
                vec![Stmt::If(
                    self.guard(scope, uniform),
                    self.block_exchange(scope, &array),
                    self.block_exchange(scope, &array),
                )]
            }
            _ => {
                let array = self.array("unsigned", size);
                self.block_exchange(scope, &array)
            }
        }
    }

    fn array(&mut self, ty: &'static str, length: u32) -> String {
        let name = self.fresh("buffer");
        self.arrays.push(Stmt::Shared { ty, name: name.clone(), length });
        name
    }

    /// A vote on `__activemask()` may rightly mean whoever is here, which has no one result. So it is not generated.
    pub fn vote(&self, kind: Vote, test: Expr) -> Expr {
        Expr::Vote(kind, if self.mask == Mask::Active { Mask::Absent } else { self.mask }, Box::new(test))
    }

    fn shuffle(&self, kind: Shuffle, value: impl Into<Expr>, source: impl Into<Expr>, width: u32) -> Expr {
        Expr::Shuffle { kind, mask: self.mask, value: Box::new(value.into()), source: Box::new(source.into()), width }
    }

    fn voting(&mut self, scope: &Scope) -> Vec<Stmt> {
        let (target, rare, common) = (self.variable(), self.data_test(scope, 36), self.data_test(scope, 2));
        let verdict =
            if self.rng.bool() { self.vote(Vote::Any, rare) } else { self.vote(Vote::All, unary(Unary::Not, rare)) };
        vec![match self.rng.u32(..6) {
            0 => update(target, Add, unary(Unary::CountBits, self.vote(Vote::Ballot, common))),
            1 => update(target, BitXor, self.vote(Vote::Ballot, common)),
            2 => update(target, Add, choice(verdict, 17, 5)),
            3 if !self.kernel.is_correct => when(
                binary(self.guard(scope, Group::Lane), self.pick(&[And, Or]), verdict),
                vec![update(target, Add, 11)],
            ),
            _ => when(verdict, vec![update(target, Add, self.value(scope))]),
        }]
    }

    fn one_shuffle(&mut self, scope: &Scope) -> Expr {
        let (value, width) = (self.value(scope), self.pick(&[32, 32, 32, 16, 8, 4]));
        let value = if self.one_in(6) { unary(Unary::LowByte, value) } else { value };
        let distance = self.pick(&[1, 1, 2, 3, width / 2]);
        match self.rng.u32(..5) {
            0 => self.shuffle(Shuffle::Index, value, distance - 1, width),
            1 => self.shuffle(Shuffle::Index, value, binary("lane", Add, distance), width),
            2 => self.shuffle(Shuffle::Up, value, distance, width),
            3 => self.shuffle(Shuffle::Down, value, distance, width),
            _ => self.shuffle(Shuffle::Xor, value, distance, width),
        }
    }

    fn shuffling(&mut self, scope: &Scope) -> Vec<Stmt> {
        let (target, shuffle) = (self.variable(), self.one_shuffle(scope));
        match self.rng.u32(..6) {
            0 if self.mask == Mask::Absent => {
                vec![update(target, Add, choice(self.guard(scope, Group::Lane), shuffle, self.one_shuffle(scope)))]
            }
            1 => vec![assign(target, binary(shuffle, Sub, self.one_shuffle(scope)))],
            2 | 3 => {
                let other = self.fresh("other");
                let used = when(self.guard(scope, Group::Lane), vec![update(target, Add, other.as_str())]);
                vec![declare("unsigned", &other, shuffle), used]
            }
            _ => vec![update(target, Add, shuffle)],
        }
    }

    fn shuffle_tree(&mut self) -> Vec<Stmt> {
        let (target, width, step) = (self.variable(), self.pick(&[32, 32, 16, 8]), self.fresh("d"));
        let (distance, stated_width) = (step.as_str(), self.pick(&[32, width]));
        if self.one_in(3) {
            let earlier = self.fresh("earlier");
            let fetched = declare("unsigned", &earlier, self.shuffle(Shuffle::Up, target, distance, stated_width));
            let added = when(
                binary(binary("lane", Rem, width), AtLeast, distance),
                vec![update(target, Add, earlier.as_str())],
            );
            return vec![doubling(distance, width, vec![fetched, added])];
        }
        let kind = self.pick(&[Shuffle::Down, Shuffle::Xor]);
        vec![halving(
            distance,
            width / 2,
            0,
            vec![update(target, Add, self.shuffle(kind, target, distance, stated_width))],
        )]
    }

    /// `if (guard) slot op= value;` in lock step, or with the syncs that make it right in a correct kernel.
    fn step(&mut self, guard: Option<Expr>, slot: Expr, op: Option<Op>, value: Expr) -> Vec<Stmt> {
        if !self.kernel.is_correct {
            return vec![guarded_by(guard, Stmt::Assign(slot, op, value))];
        }
        let loaded = self.fresh("loaded");
        let read = guarded_by(guard.clone(), assign(loaded.as_str(), value));
        let write = guarded_by(guard, Stmt::Assign(slot, op, loaded.as_str().into()));
        vec![
            declare(if op == Some(FloatAdd) { "float" } else { "unsigned" }, &loaded, 0),
            read,
            Stmt::SyncWarp,
            write,
            Stmt::SyncWarp,
        ]
    }

    /// The read that ends an exchange in a warp.
    fn collect(&mut self, guard: Option<Expr>, slot: Expr) -> Vec<Stmt> {
        let read = guarded_by(guard, update(self.variable(), Add, slot));
        [read].into_iter().chain(self.kernel.is_correct.then_some(Stmt::SyncWarp)).collect()
    }

    fn post(&mut self, scope: &Scope, guard: Option<Expr>, slot: Expr) -> Vec<Stmt> {
        let value = self.value(scope);
        self.step(guard, slot, None, value)
    }

    fn exchange(&mut self, scope: &Scope) -> Vec<Stmt> {
        let (mut code, distance) = (Vec::new(), self.pick(&[1, 2, 5, 8, 15]));
        let (own, neighbour) = if self.one_in(3) {
            let row = self.fresh("row");
            code.push(declare("volatile unsigned*", &row, binary("s", Add, binary("wid", Mul, 32))));
            let rotated = binary(binary("lane", Add, distance), BitAnd, 31);
            (element(&row, "lane"), element(&row, self.pick(&[rotated, binary(31, Sub, "lane")])))
        } else {
            (element("s", "tid"), element("s", binary("tid", BitXor, distance)))
        };
        code.extend(self.post(scope, None, own.clone()));
        if self.rng.bool() {
            let (guard, op) =
                (self.one_in(3).then(|| self.guard(scope, Group::Lane)), self.pick(&[None, Some(Add), Some(Sub)]));
            code.extend(self.step(guard, own, op, binary(neighbour.clone(), Mul, 3)));
        }
        [code, self.collect(None, neighbour)].concat()
    }

    /// An exchange within each warp, in shared or in global memory, at addresses that the data chooses.
    fn exchange_by_data(&mut self, scope: &Scope) -> Vec<Stmt> {
        self.kernel.has_data_addresses = true;
        // In a partial warp, a lane's neighbours in `out` could be of another block.
        let is_global = !scope.in_helper && self.kernel.block_size().is_multiple_of(32) && self.one_in(3);
        let (array, own) = if is_global { ("out", "gid") } else { ("s", "tid") };
        let of_lane = |lane: Expr| element(array, binary(binary(own, Sub, "lane"), Add, lane));
        let chosen = of_lane(binary(self.value(scope), BitAnd, self.pick(&[31, 15, 3])));
        let rotated = binary(binary("lane", Add, binary("n", Rem, 7)), BitAnd, 31);
        let target = if self.one_in(3) { of_lane(rotated) } else { element(array, own) };
        let mut code = self.post(scope, None, target);
        if self.one_in(3) {
            code.extend(self.step(None, element(array, own), Some(Add), chosen.clone()));
        }
        [code, self.collect(None, chosen)].concat()
    }

    fn broadcast(&mut self, scope: &Scope) -> Vec<Stmt> {
        let (slot, leader) = (element("s", binary("wid", Mul, 32)), binary("lane", Equal, self.pick(&[0, 0, 7, 31])));
        [self.post(scope, Some(leader), slot.clone()), self.collect(None, slot)].concat()
    }

    fn scan(&mut self, scope: &Scope) -> Vec<Stmt> {
        let mut code = self.post(scope, None, element("s", "tid"));
        let (unrolled, name) = (self.rng.bool(), self.fresh("d"));
        let mut step = |distance: Expr| {
            let guard = binary("lane", AtLeast, distance.clone());
            self.step(Some(guard), element("s", "tid"), Some(Add), element("s", binary("tid", Sub, distance)))
        };
        if unrolled {
            code.extend([1, 2, 4, 8, 16].into_iter().flat_map(|distance| step(distance.into())));
        } else {
            code.push(doubling(&name, 32, step(name.as_str().into())));
        }
        [code, self.collect(None, element("s", "tid"))].concat()
    }

    /// The steps `array[tid] op= array[tid + d]` from `first` down to 1, for the threads whose `rank` is below `first`.
    fn tail(&mut self, array: &str, rank: &Expr, first: u32, op: Op) -> Vec<Stmt> {
        let guards_each_step = self.kernel.is_correct || self.one_in(3);
        let (unrolled, name) = (!self.one_in(3), self.fresh("d"));
        let (spelling, register) = (if self.kernel.is_correct { 0 } else { self.rng.u32(..4) }, self.variable());
        let mut step = |distance: Expr| {
            let guard = guards_each_step.then(|| binary(rank.clone(), Less, distance.clone()));
            let (own, other) = (element(array, "tid"), element(array, binary("tid", Add, distance)));
            let statements = match spelling {
                1 if op == Max => vec![when(binary(other.clone(), Greater, own.clone()), vec![assign(own, other)])],
                // Later code may use the register of any lane.
                2 if op != FloatAdd => vec![update(register, op, other), assign(own, register)],
                _ => return self.step(guard, own, Some(op), other),
            };
            guard.into_iter().fold(statements, |statements, test| vec![when(test, statements)])
        };
        let steps = if unrolled {
            (0..=first.ilog2()).flat_map(|level| step((first >> level).into())).collect()
        } else {
            vec![halving(&name, first, 0, step(name.as_str().into()))]
        };
        if guards_each_step { steps } else { vec![when(binary(rank.clone(), Less, first), steps)] }
    }

    fn warp_tail(&mut self, scope: &Scope) -> Vec<Stmt> {
        let (width, op) = (self.pick(&[32, 32, 16, 8]), self.pick(&[Add, Add, Sub, Max]));
        let rank = if width == 32 { "lane".into() } else { binary("tid", BitAnd, width - 1) };
        let code = [self.post(scope, None, element("s", "tid")), self.tail("s", &rank, width / 2, op)].concat();
        let result = match self.rng.u32(..4) {
            0 => self.collect(None, element("s", "tid")),
            1 => self.collect(None, element("s", binary("tid", Sub, rank))),
            _ => self.collect(Some(binary(rank, Equal, 0)), element("s", "tid")),
        };
        [code, result].concat()
    }

    fn block_reduction(&mut self, scope: &Scope) -> Vec<Stmt> {
        let (size, op, target) =
            (self.kernel.block_size(), self.pick(&[Add, FloatAdd, FloatAdd, Sub, Max]), self.variable());
        let (ty, pointer) =
            if op == FloatAdd { ("float", "volatile float*") } else { ("unsigned", "volatile unsigned*") };
        let (array, alias, stride, value) =
            (self.array(ty, size), self.fresh("v"), self.fresh("stride"), self.value(scope));
        let folded = update(element(&array, "tid"), op, element(&array, binary("tid", Add, stride.as_str())));
        let mut code = vec![
            assign(element(&array, "tid"), if op == FloatAdd { unary(Unary::Reciprocal, value) } else { value }),
            Stmt::Barrier,
            halving(
                &stride,
                size / 2,
                32,
                vec![when(binary("tid", Less, stride.as_str()), vec![folded]), Stmt::Barrier],
            ),
            declare(pointer, &alias, array.as_str()),
        ];
        code.extend(self.tail(&alias, &"tid".into(), 32, op));

        let add = |index: Expr| {
            let slot = element(&array, index);
            update(target, Add, if op == FloatAdd { unary(Unary::FloatBits, slot) } else { slot })
        };
        code.extend(match self.rng.u32(..5) {
            0 => vec![Stmt::Barrier, add(0.into())],
            // With every slot read, the tail cannot become shuffles.
            1 | 2 => vec![Stmt::Barrier, add("lane".into())],
            _ => vec![when(binary("tid", Equal, 0), vec![add(0.into())])],
        });
        code.extend(self.closing_barrier(scope));
        code
    }

    fn block_exchange(&mut self, scope: &Scope, array: &str) -> Vec<Stmt> {
        let size = self.kernel.block_size();
        let rotated = binary(binary("tid", Add, self.pick(&[1, 32, 33])), Rem, size);
        let (guard, source) = match self.rng.u32(..6) {
            0 => (None, rotated),
            1 => (None, binary(size - 1, Sub, "tid")),
            2 => (None, binary("tid", Div, 2)),
            3 => (None, binary("tid", Rem, self.pick(&[8, 32]))),
            4 => (None, "tid".into()),
            _ => (Some(binary("tid", Greater, 0)), binary("tid", Sub, 1)),
        };
        let read = guarded_by(guard, update(self.variable(), Add, element(array, source)));
        [assign(element(array, "tid"), self.value(scope)), Stmt::Barrier, read]
            .into_iter()
            .chain(self.closing_barrier(scope))
            .collect()
    }

    /// Keeps a later trip or call from overwriting what is still being read.
    fn closing_barrier(&mut self, scope: &Scope) -> Option<Stmt> {
        (self.kernel.is_correct || scope.in_loop || scope.in_helper || self.rng.bool()).then_some(Stmt::Barrier)
    }
}
