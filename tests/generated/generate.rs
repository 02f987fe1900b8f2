//! Grows a kernel from its seed, a piece at a time. A piece stays only if the reference finds the result defined.
//!
//! This file makes the control flow: guards, loops, exits and calls. `idioms` makes what they surround.

use fastrand::Rng;

use crate::reference;
use crate::syntax::Op::*;
use crate::syntax::*;

const SHAPES: [[u32; 3]; 12] = [
    [32, 1, 1],
    [64, 1, 1],
    [64, 1, 1],
    [96, 1, 1],
    [128, 1, 1],
    [128, 1, 1],
    [256, 1, 1],
    [32, 2, 1],
    [16, 4, 1],
    [8, 4, 2],
    [48, 1, 1],
    [16, 1, 1],
];

/// The threads that a piece makes work together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Lane,
    Warp,
    Block,
}

/// What code may name and do where it stands.
#[derive(Clone)]
pub struct Scope {
    group: Group,
    depth: u32,
    pub in_loop: bool,
    pub in_helper: bool,
    /// Values to compute with, besides `x` and `y`.
    values: Vec<Expr>,
}

impl Scope {
    /// Under `gid < n` a thread may read `extra`, which shows a rewrite that lets the other threads read it too.
    fn under(&self, test: &Expr) -> Scope {
        let mut inside = self.clone();
        if matches!(test, Expr::Binary(Less, _, bound) if matches!(&**bound, Expr::Name(name) if name == "n")) {
            inside.values.push(element("extra", "gid"));
        }
        inside
    }
}

#[derive(Clone)]
pub struct Generator {
    pub rng: Rng,
    pub kernel: Kernel,
    pub mask: Mask,
    /// Arrays that idioms have asked for, to be declared at the top of the kernel.
    pub arrays: Vec<Stmt>,
    helper_groups: Vec<Group>,
    names: u32,
}

pub fn kernel(seed: u64) -> Kernel {
    let mut rng = Rng::with_seed(seed);
    let is_correct = rng.u32(..8) == 0;
    let shape = SHAPES[rng.usize(..SHAPES.len() - if is_correct { 2 } else { 0 })];
    let mut kernel = Kernel { seed, blocks: rng.u32(1..=2), shape, is_correct, ..Kernel::default() };
    kernel.hides_size = !is_correct && shape[1] == 1 && shape[0].is_multiple_of(32) && seed.is_multiple_of(3);
    kernel.n = kernel.threads() - rng.u32(1..kernel.block_size());
    let mut generator =
        Generator { rng, kernel, mask: Mask::Full, arrays: Vec::new(), helper_groups: Vec::new(), names: 0 };
    if !is_correct {
        generator.mask =
            generator.pick(&[Mask::Absent, Mask::Absent, Mask::Absent, Mask::Absent, Mask::Full, Mask::Active]);
    }

    let (prelude, mut pieces) = (generator.prelude(), Vec::new());
    let mut wanted = generator.pick(&[1, 1, 1, 2, 2, 3]);
    let mut widest = Group::Block;
    while wanted > 0 {
        let mut attempt = generator.clone();
        let (group, depth) = (attempt.pick(&[Group::Warp, widest]), attempt.pick(&[0, 1, 1, 1, 2, 2, 3]));
        let piece = attempt.piece(&Scope { group, depth, in_loop: false, in_helper: false, values: Vec::new() });
        attempt.kernel.body = attempt.whole_body(&prelude, &[&pieces[..], &piece].concat());
        if reference::run(&attempt.kernel).is_ok() {
            generator = attempt;
            pieces.extend(piece);
            wanted -= 1;
            // Whole warps may have returned, and a correct kernel then has no more barriers.
            if is_correct {
                widest = group;
            }
        } else {
            generator.rng = attempt.rng;
        }
    }
    generator.kernel
}

fn digest() -> Expr {
    binary(binary("x", Mul, 31), Add, "y")
}

fn names_exchange_array(code: &[Stmt]) -> bool {
    format!("{code:?}").contains(r#""s""#)
}

impl Generator {
    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn whole_body(&self, prelude: &[Stmt], pieces: &[Stmt]) -> Vec<Stmt> {
        let mut body = [&self.arrays, prelude].concat();
        // `s` serves exchanges within a warp. Filled first, it stays defined when only some lanes store.
        if names_exchange_array(pieces) {
            let ty = if self.kernel.seed.is_multiple_of(4) || self.kernel.is_correct {
                "unsigned"
            } else {
                "volatile unsigned"
            };
            body.insert(0, Stmt::Shared { ty, name: "s".into(), length: self.kernel.block_size() });
            body.extend([assign(element("s", "tid"), "y"), Stmt::Barrier]);
        }
        [&body, pieces, &[update(element("out", "gid"), Add, digest())]].concat()
    }

    fn rank(&self) -> Expr {
        let above = |inner: &str, extent: &str, outer: Expr| binary(binary(outer, Mul, extent), Add, inner);
        match self.kernel.shape {
            [_, 1, 1] => "threadIdx.x".into(),
            [_, _, 1] => above("threadIdx.x", "blockDim.x", "threadIdx.y".into()),
            _ => above("threadIdx.x", "blockDim.x", above("threadIdx.y", "blockDim.y", "threadIdx.z".into())),
        }
    }

    fn lane_and_warp(&mut self, ty: &'static str) -> [Stmt; 2] {
        let (lane, warp) = match self.rng.u32(..4) {
            0 | 1 if self.kernel.shape[..2] == [32, 2] => ("threadIdx.x".into(), "threadIdx.y".into()),
            0 => (binary("tid", Rem, "warpSize"), binary("tid", Div, "warpSize")),
            1 => (binary("tid", Rem, 32), binary("tid", Div, 32)),
            _ => (binary("tid", BitAnd, 31), binary("tid", ShiftRight, 5)),
        };
        [declare(ty, "lane", lane), declare(ty, "wid", warp)]
    }

    fn prelude(&mut self) -> Vec<Stmt> {
        let ty = self.pick(&["int", "const int", "unsigned", "const unsigned int"]);
        let size: Expr = if self.kernel.shape[1] == 1 && self.rng.bool() {
            "blockDim.x".into()
        } else {
            self.kernel.block_size().into()
        };
        let mut prelude = vec![declare(ty, "tid", self.rank())];
        prelude.extend(self.lane_and_warp(ty));
        prelude.push(declare(ty, "gid", binary(binary("blockIdx.x", Mul, size), Add, "tid")));
        prelude.push(declare("unsigned", "x", element("in", "gid")));
        prelude.push(declare("unsigned", "y", binary(binary("x", Mul, 7), Add, "tid")));
        prelude
    }

    pub fn variable(&mut self) -> &'static str {
        self.pick(&["x", "y"])
    }

    /// An `unsigned` that differs between lanes.
    pub fn value(&mut self, scope: &Scope) -> Expr {
        let base = self.variable();
        match self.rng.u32(..5) {
            0..3 if !scope.values.is_empty() => binary(base, self.pick(&[Add, BitXor]), self.pick(&scope.values)),
            0 => binary(base, Add, "lane"),
            1 => binary(base, Mul, self.pick(&[3, 5, 9])),
            _ => base.into(),
        }
    }

    /// A test on data. With `odds` of 32 or more, a vote on it goes either way.
    pub fn data_test(&mut self, scope: &Scope, odds: u32) -> Expr {
        binary(binary(self.value(scope), Rem, odds + 1), Equal, self.rng.u32(..=odds))
    }

    /// A test that has one value in each `uniform` group.
    pub fn guard(&mut self, scope: &Scope, uniform: Group) -> Expr {
        let size = self.kernel.block_size();
        match (uniform, self.rng.u32(..8)) {
            (Group::Block, 0..3) => binary("blockIdx.x", Equal, 0),
            (Group::Block, 3..6) if !scope.in_helper => {
                binary(binary(element("in", "blockIdx.x"), BitAnd, 1), Equal, 0)
            }
            (Group::Block, _) => binary("n", Greater, size / 4),
            (Group::Warp, 0..3) => binary("tid", Less, 32),
            (Group::Warp, 3..5) => binary(binary("wid", BitAnd, 1), Equal, self.rng.u32(..2)),
            (Group::Warp, _) => binary("wid", Less, size.div_ceil(64)),
            (Group::Lane, 0) => binary("lane", self.pick(&[Less, AtLeast]), self.pick(&[8, 16, 16, 24])),
            (Group::Lane, 1) => binary("tid", Less, self.rng.u32(1..size)),
            (Group::Lane, 2) => binary(binary("tid", BitAnd, self.pick(&[1, 4, 8])), Equal, 0),
            (Group::Lane, 3) => binary(self.guard(scope, Group::Lane), self.pick(&[And, Or]), self.data_test(scope, 1)),
            (Group::Lane, 4 | 5) if !scope.in_helper => binary("gid", Less, "n"),
            (Group::Lane, _) => unary(Unary::Not, self.data_test(scope, 2)),
        }
    }

    /// How uniform the control around a piece is to be.
    fn uniformity(&mut self, scope: &Scope) -> Group {
        let wanted = self.pick(&[Group::Lane, Group::Lane, Group::Lane, Group::Warp, Group::Block]);
        if self.kernel.is_correct { wanted.max(scope.group) } else { wanted }
    }

    /// Work of one thread alone, which shows if it runs too often, too seldom or too late.
    fn private_work(&mut self, scope: &mut Scope) -> Stmt {
        let (target, value) = (self.variable(), self.value(scope));
        match self.rng.u32(..8) {
            0 if !scope.in_helper => update(element("out", "gid"), Add, value),
            1 if !scope.in_helper => Stmt::AtomicAdd(element("out", self.kernel.threads()), value),
            2..5 => {
                let name = self.fresh("kept");
                scope.values.push(name.as_str().into());
                declare(
                    self.pick(&["unsigned", "const unsigned", "unsigned short"]),
                    &name,
                    binary(value, Add, self.rng.u32(1..99)),
                )
            }
            _ => assign(target, binary(binary(target, Mul, 3), Add, value)),
        }
    }

    /// A piece one level down, with private work around it.
    fn body(&mut self, scope: &Scope) -> Vec<Stmt> {
        let mut scope = Scope { depth: scope.depth - 1, ..scope.clone() };
        let mut body: Vec<_> = self.rng.bool().then(|| self.private_work(&mut scope)).into_iter().collect();
        if let Some(load @ Expr::Element(..)) = scope.values.last().cloned() {
            let name = self.fresh("item");
            body.push(declare("const unsigned", &name, load));
            scope.values.push(name.as_str().into());
        }
        body.extend(self.piece(&scope));
        if let Some(last) = scope.values.last().filter(|_| self.rng.bool()) {
            body.push(update(self.variable(), Add, last.clone()));
        }
        body
    }

    fn piece(&mut self, scope: &Scope) -> Vec<Stmt> {
        if scope.depth == 0 {
            return if scope.group == Group::Block { self.block_idiom(scope) } else { self.warp_idiom(scope) };
        }
        let uniform = self.uniformity(scope);
        match self.rng.u32(..10) {
            0..3 => vec![self.guarded(scope, uniform)],
            3..6 => vec![self.repeated(scope, uniform)],
            6 | 7 => self.exit(scope, uniform),
            _ => self.call(scope),
        }
    }

    fn guarded(&mut self, scope: &Scope, uniform: Group) -> Stmt {
        let test = self.guard(scope, uniform);
        let inside = scope.under(&test);
        let otherwise = match self.rng.u32(..6) {
            0 => self.body(scope),
            1 => vec![self.private_work(&mut scope.clone())],
            _ => Vec::new(),
        };
        Stmt::If(test, self.body(&inside), otherwise)
    }

    fn repeated(&mut self, scope: &Scope, uniform: Group) -> Stmt {
        let name = self.fresh("i");
        let counter = name.as_str();
        let mut inside = Scope { in_loop: true, ..scope.clone() };
        inside.values.push(counter.into());
        let up_to = |bound: Expr| (0.into(), binary(counter, Less, bound), 1);
        let (first, test, step) = match (uniform, self.rng.u32(..3)) {
            (Group::Block, 0) => up_to(binary(binary("n", Rem, 3), Add, 1)),
            (Group::Block, _) => up_to(self.rng.u32(2..4).into()),
            (Group::Warp, 0) => {
                let some_lane_is_busy = self.vote(Vote::Any, binary(counter, Less, binary("tid", Div, 24)));
                (0.into(), some_lane_is_busy, 1)
            }
            (Group::Warp, _) => ("wid".into(), binary(counter, Less, 5), self.kernel.block_size().div_ceil(32)),
            (Group::Lane, 0) => up_to(binary(binary("lane", Div, self.pick(&[8, 16])), Add, 1)),
            (Group::Lane, 1) if !scope.in_helper => up_to(binary(element("in", "gid"), Rem, 4)),
            (Group::Lane, _) => {
                inside.values.extend((!scope.in_helper).then(|| element("extra", counter)));
                ("tid".into(), binary(counter, Less, "n"), self.kernel.block_size())
            }
        };
        Stmt::For { first, test, step: (Add, step.into()), body: self.body(&inside), name }
    }

    fn exit(&mut self, scope: &Scope, uniform: Group) -> Vec<Stmt> {
        let jump = match self.rng.u32(..5) {
            0 | 1 if scope.in_loop => vec![Stmt::Break],
            2 | 3 if scope.in_loop => vec![Stmt::Continue],
            _ if scope.in_helper => vec![Stmt::Return(Some(self.value(scope)))],
            0 => vec![Stmt::Return(None)],
            _ => vec![update(element("out", "gid"), Add, digest()), Stmt::Return(None)],
        };
        let stays = self.guard(scope, uniform);
        let rest = self.body(&scope.under(&stays));
        let leaves = match stays {
            Expr::Binary(Less, left, right) => Expr::Binary(AtLeast, left, right),
            Expr::Unary(Unary::Not, test) => *test,
            stays => unary(Unary::Not, stays),
        };
        [vec![when(leaves, jump)], rest].concat()
    }

    /// A call of a new helper, or of an earlier one, which then has callers in different control.
    fn call(&mut self, scope: &Scope) -> Vec<Stmt> {
        let earlier = self.helper_groups.iter().position(|&group| group <= scope.group).filter(|_| self.rng.bool());
        let helper = earlier.unwrap_or_else(|| self.helper(scope));
        let arguments = self.kernel.helpers[helper].params.clone().into_iter().map(|(_, name)| match name.as_str() {
            "x" => self.value(scope),
            "SALT" => self.rng.u32(1..4).into(),
            same => same.into(),
        });
        let call = Expr::Call(helper, arguments.collect());
        let target = self.variable();
        let mut calls =
            vec![if self.rng.bool() { assign(target, call.clone()) } else { update(target, Add, call.clone()) }];
        if self.one_in(4) {
            let uniform = self.uniformity(scope);
            calls.push(when(self.guard(scope, uniform), vec![update("y", BitXor, call)]));
        }
        calls
    }

    fn helper(&mut self, scope: &Scope) -> usize {
        let is_template = self.one_in(4);
        let values = is_template.then(|| "SALT".into()).into_iter().collect();
        let outer_arrays = std::mem::take(&mut self.arrays);
        let pieces = self.body(&Scope { in_loop: false, in_helper: true, values, ..scope.clone() });
        let mut body = std::mem::replace(&mut self.arrays, outer_arrays);

        let mut params = vec![("unsigned", "x"), ("unsigned", "y"), ("int", "n")];
        if names_exchange_array(&pieces) {
            params.push(("volatile unsigned*", "s"));
        }
        if self.rng.bool() {
            params.push(("int", "tid"));
        } else {
            body.push(declare("const int", "tid", self.rank()));
        }
        if is_template {
            params.insert(0, ("int", "SALT"));
        }
        body.extend(self.lane_and_warp("const int").into_iter().chain(pieces).chain([Stmt::Return(Some(digest()))]));
        let params = params.into_iter().map(|(ty, name)| (ty, name.to_owned())).collect();
        self.kernel.helpers.push(Function { params, is_template, body });
        self.helper_groups.push(scope.group);
        self.kernel.helpers.len() - 1
    }
}
