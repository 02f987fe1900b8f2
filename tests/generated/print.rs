//! A kernel as CUDA text, in a house style chosen by its seed. Each name at file scope holds the seed.

use fastrand::Rng;

use crate::dress::Form;
use crate::syntax::{Expr, Function, Kernel, Mask, Op, Shuffle, Stmt, Unary, Vote};

const PARAMETERS: &str = "unsigned* out, const unsigned* in, const unsigned* extra, int n";

pub struct Printer<'a> {
    pub kernel: &'a Kernel,
    pub rng: Rng,
    pub is_dressed: bool,
    /// Of each helper so far.
    forms: Vec<Form>,
    indent: &'static str,
    brace_on_own_line: bool,
    omits_braces: bool,
    uses_macros: bool,
    macros: Vec<String>,
    lines: Vec<String>,
}

/// The kernel, its helpers, and `launch_SEED`.
pub fn file(kernel: &Kernel) -> String {
    let mut rng = Rng::with_seed(!kernel.seed);
    let mut printer = Printer {
        kernel,
        indent: ["  ", "    ", "\t"][rng.usize(..3)],
        brace_on_own_line: rng.u32(..3) == 0,
        omits_braces: rng.bool(),
        uses_macros: rng.u32(..5) == 0,
        is_dressed: rng.bool(),
        forms: Vec::new(),
        macros: Vec::new(),
        lines: Vec::new(),
        rng,
    };
    printer.declare_library();
    kernel.helpers.iter().enumerate().for_each(|(index, helper)| printer.helper(index, helper));
    let (seed, blocks, [x, y, z]) = (kernel.seed, kernel.blocks, kernel.shape);
    printer.braced(0, format!("__global__ void kernel_{seed}({PARAMETERS})"), &kernel.body);
    let block = match (kernel.hides_size, y) {
        (true, _) => "threads".into(),
        (_, 1) => x.to_string(),
        _ => format!("dim3({x}, {y}, {z})"),
    };
    let n = if printer.rng.u32(..4) == 0 { kernel.n.to_string() } else { "n".into() };
    printer.line(0, "");
    printer.line(
        0,
        format!("void launch_{seed}({PARAMETERS}, int threads) {{ kernel_{seed}<<<{blocks}, {block}>>>(out, in, extra, {n}); }}"),
    );
    let line_end = if printer.rng.u32(..10) == 0 { "\r\n" } else { "\n" };
    printer.macros.iter().chain(&printer.lines).flat_map(|line| [line, line_end]).collect()
}

fn symbol(op: Op) -> &'static str {
    match op {
        Op::Add | Op::FloatAdd => "+",
        Op::Sub => "-",
        Op::Mul => "*",
        Op::Div => "/",
        Op::Rem => "%",
        Op::ShiftLeft => "<<",
        Op::ShiftRight => ">>",
        Op::BitAnd => "&",
        Op::BitXor => "^",
        Op::Max => "max",
        Op::Less => "<",
        Op::AtLeast => ">=",
        Op::Greater => ">",
        Op::Equal => "==",
        Op::And => "&&",
        Op::Or => "||",
    }
}

impl Printer<'_> {
    pub fn line(&mut self, depth: usize, text: impl AsRef<str>) {
        self.lines.push(self.indent.repeat(depth) + text.as_ref());
    }

    fn helper(&mut self, index: usize, helper: &Function) {
        let mut params: Vec<_> = helper.params.iter().map(|(ty, name)| self.parameter(ty, name)).collect();
        let (name, form) = (format!("helper_{}_{index}", self.kernel.seed), self.choose_form(helper.is_template));
        self.forms.push(form);
        let prefix = ["__device__", "static __device__", "__device__ __forceinline__"][self.rng.usize(..3)];
        let (opening, head, closing) = match form {
            Form::Free => (String::new(), format!("{prefix} unsigned {name}"), ""),
            Form::InNamespace => (format!("namespace {name} {{"), format!("{prefix} unsigned run"), "}"),
            Form::StaticMember => (format!("struct {name} {{"), "static __device__ unsigned run".into(), "};"),
            Form::Functor => (format!("struct {name} {{"), "__device__ unsigned operator()".into(), "};"),
            Form::Overloaded => {
                params.push("int = 0".into());
                (format!("{prefix} unsigned {name}(float) {{ return 1; }}"), format!("{prefix} unsigned {name}"), "")
            }
        };
        self.line(0, opening);
        if helper.is_template {
            self.line(0, format!("template <{}>", params.remove(0)));
        }
        self.braced(0, format!("{head}({})", params.join(", ")), &helper.body);
        self.line(0, closing);
    }

    fn open(&mut self, depth: usize, head: String) {
        if self.brace_on_own_line {
            self.line(depth, head);
            self.line(depth, "{");
        } else {
            self.line(depth, head + " {");
        }
    }

    fn braced(&mut self, depth: usize, head: String, body: &[Stmt]) {
        self.open(depth, head);
        body.iter().for_each(|statement| self.statement(depth + 1, statement));
        self.line(depth, "}");
    }

    fn controlled(&mut self, depth: usize, head: String, body: &[Stmt]) {
        if let Some(text) = self.returned_call(body) {
            return self.line(depth, format!("{head} {text}"));
        }
        match body {
            [Stmt::Let { .. } | Stmt::If(..) | Stmt::For { .. }] | [] | [_, _, ..] => self.braced(depth, head, body),
            [_] if !self.omits_braces => self.braced(depth, head, body),
            [only] if self.brace_on_own_line => {
                self.line(depth, head);
                self.statement(depth + 1, only);
            }
            [only] => {
                self.statement(0, only);
                let text = self.lines.pop().unwrap();
                self.line(depth, format!("{head} {text}"));
            }
        }
    }

    fn statement(&mut self, depth: usize, statement: &Stmt) {
        let text = match statement {
            Stmt::Shared { ty, name, length } => format!("__shared__ {ty} {name}[{length}]"),
            Stmt::Let { ty, name, value } => self.declaration(ty, name, value),
            Stmt::Assign(target, Some(Op::Add), value) if let Some(text) = self.addition(target, value) => text,
            Stmt::Assign(target, op, value) => self.assignment(target, *op, value),
            Stmt::AtomicAdd(target, value) => format!("atomicAdd(&{}, {})", self.expr(target), self.expr(value)),
            Stmt::If(test, then, otherwise) => return self.branch(depth, test, then, otherwise),
            Stmt::For { name, first, test, step: (op, step), body } => {
                let step = Stmt::Assign(name.as_str().into(), Some(*op), step.clone());
                return self.repetition(depth, name, first, test, step, body);
            }
            Stmt::Break => "break".into(),
            Stmt::Continue => "continue".into(),
            Stmt::Return(None) => "return".into(),
            Stmt::Return(Some(value)) => format!("return {}", self.expr(value)),
            Stmt::Barrier => self.intrinsic("syncthreads", None, &[]),
            Stmt::SyncWarp => "__syncwarp()".into(),
        };
        let comment = if self.rng.u32(..16) == 0 { "  // keep { this" } else { "" };
        self.line(depth, format!("{text};{comment}"));
    }

    fn assignment(&mut self, target: &Expr, op: Option<Op>, value: &Expr) -> String {
        let place = self.expr(target);
        match op {
            None => format!("{place} = {}", self.expr(value)),
            Some(op) if op == Op::Max || self.kernel.seed.is_multiple_of(5) => {
                format!("{place} = {}", self.binary(op, target, value))
            }
            Some(op) => format!("{place} {}= {}", symbol(op), self.expr(value)),
        }
    }

    fn branch(&mut self, depth: usize, test: &Expr, then: &[Stmt], otherwise: &[Stmt]) {
        let breaks = then.iter().chain(otherwise).any(|inner| inner.holds(&|next| matches!(next, Stmt::Break)));
        if let Expr::Binary(Op::Equal, subject, label) = test
            && !otherwise.is_empty()
            && !breaks
            && self.rng.bool()
        {
            let (head, label) = (format!("switch ({})", self.expr(subject)), format!("case {}:", self.expr(label)));
            self.open(depth, head);
            self.braced(depth + 1, label, &[then, &[Stmt::Break]].concat());
            self.braced(depth + 1, "default:".into(), otherwise);
            return self.line(depth, "}");
        }
        let head = format!("if ({})", self.test(test));
        self.controlled(depth, head, then);
        if !otherwise.is_empty() {
            let cuddled = self.lines.pop_if(|last| last.trim() == "}" && !self.brace_on_own_line);
            self.controlled(depth, if cuddled.is_some() { "} else" } else { "else" }.into(), otherwise);
        }
    }

    fn repetition(&mut self, depth: usize, name: &str, first: &Expr, test: &Expr, step: Stmt, body: &[Stmt]) {
        let (start, test) = (format!("int {name} = {};", self.expr(first)), self.expr(test));
        if self.rng.u32(..5) == 0 && !body.iter().any(|inner| inner.holds(&|next| matches!(next, Stmt::Continue))) {
            self.line(depth, start);
            return self.braced(depth, format!("while ({test})"), &[body, &[step]].concat());
        }
        if self.rng.u32(..6) == 0 {
            self.line(0, "#pragma unroll");
        }
        let Stmt::Assign(counter, op, amount) = &step else { unreachable!("a step is an assignment") };
        let step = self.assignment(counter, *op, amount);
        self.controlled(depth, format!("for ({start} {test}; {step})"), body);
    }

    /// A call of `__name`, perhaps through a macro.
    fn intrinsic(&mut self, name: &str, mask: Option<Mask>, arguments: &[String]) -> String {
        let call = |arguments: &[String]| match mask {
            None | Some(Mask::Absent) => format!("__{name}({})", arguments.join(", ")),
            Some(Mask::Full) => format!("__{name}_sync(0xffffffff, {})", arguments.join(", ")),
            Some(Mask::Active) => format!("__{name}_sync(__activemask(), {})", arguments.join(", ")),
        };
        if !self.uses_macros {
            return call(arguments);
        }
        let wrapper = format!("{}{}_{}", name.to_uppercase(), arguments.len(), self.kernel.seed);
        let params = &["a", "b", "c"].map(String::from)[..arguments.len()];
        let definition = format!("#define {wrapper}({}) {}", params.join(", "), call(params));
        if !self.macros.contains(&definition) {
            self.macros.push(definition);
        }
        format!("{wrapper}({})", arguments.join(", "))
    }

    fn operand(&mut self, expr: &Expr) -> String {
        let text = self.expr(expr);
        if matches!(expr, Expr::Binary(..) | Expr::Choice(..)) { format!("({text})") } else { text }
    }

    fn binary(&mut self, op: Op, left: &Expr, right: &Expr) -> String {
        if op == Op::Max {
            return format!("max({}, {})", self.expr(left), self.expr(right));
        }
        format!("{} {} {}", self.operand(left), symbol(op), self.operand(right))
    }

    pub fn expr(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::Number(number) => number.to_string(),
            Expr::Name(name) => name.clone(),
            Expr::Element(array, index) => format!("{array}[{}]", self.expr(index)),
            Expr::Unary(Unary::Not, operand) => format!("!{}", self.operand(operand)),
            Expr::Unary(Unary::LowByte, operand) => format!("(unsigned char){}", self.operand(operand)),
            Expr::Unary(Unary::CountBits, operand) => format!("__popc({})", self.expr(operand)),
            Expr::Unary(Unary::Reciprocal, operand) => format!("1.0f / ({} % 97 + 3)", self.operand(operand)),
            Expr::Unary(Unary::FloatBits, operand) => format!("__float_as_int({})", self.expr(operand)),
            Expr::Binary(op, left, right) => self.binary(*op, left, right),
            Expr::Choice(test, then, otherwise) => {
                format!("{} ? {} : {}", self.operand(test), self.expr(then), self.expr(otherwise))
            }
            Expr::Shuffle { kind, mask, value, source, width } => {
                let name = match kind {
                    Shuffle::Index => "shfl",
                    Shuffle::Up => "shfl_up",
                    Shuffle::Down => "shfl_down",
                    Shuffle::Xor => "shfl_xor",
                };
                let [widen, widened, narrow, narrowed] = self.widening();
                let arguments = [format!("{widen}{}{widened}", self.expr(value)), self.expr(source), width.to_string()];
                let call = self.intrinsic(name, Some(*mask), &arguments[..if *width == 32 { 2 } else { 3 }]);
                format!("{narrow}{call}{narrowed}")
            }
            Expr::Vote(kind, mask, test) => {
                let (name, mask) = match kind {
                    Vote::Any => ("any", Some(*mask)),
                    Vote::All => ("all", Some(*mask)),
                    Vote::Ballot => ("ballot", Some(*mask)),
                    Vote::BlockCount => ("syncthreads_count", None),
                };
                let arguments = [self.expr(test)];
                self.intrinsic(name, mask, &arguments)
            }
            Expr::Call(index, arguments) => {
                let mut arguments: Vec<_> = arguments.iter().map(|argument| self.expr(argument)).collect();
                let is_template = self.kernel.helpers[*index].is_template;
                let constant = if is_template { format!("<{}>", arguments.remove(0)) } else { String::new() };
                let member = match self.forms[*index] {
                    Form::Free | Form::Overloaded => "",
                    Form::InNamespace | Form::StaticMember => "::run",
                    Form::Functor => "{}",
                };
                format!("helper_{}_{index}{member}{constant}({})", self.kernel.seed, arguments.join(", "))
            }
        }
    }
}
