//! Decides the `#if` tests on the toolkit's version. Host files are not parsed, so no preprocessor does it for them.

use std::ops::Range;

use crate::project::lexer::{Lexer, Token, closing};
use crate::project::scan::Scan;
use crate::target::Target;

/// Bounds the recursion. A longer test is undecided.
const LONGEST_TEST: usize = 200;
const LOOSEST_FIRST: [&[&str]; 4] = [&["||"], &["&&"], &["==", "!="], &["<", "<=", ">", ">="]];

/// Which of nvcc's passes reads the text. That decides `__CUDA_ARCH__`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Either,
    Host,
    Device,
}

/// The arms that the target surely does not compile.
pub fn ruled_out(bytes: &[u8], scan: &Scan, target: Target, stage: Stage) -> Vec<Range<u32>> {
    let macros = Macros { target, stage };
    let (mut settled, mut arms) = (Vec::<bool>::new(), Vec::new());
    for branch in &scan.branches {
        let line: Vec<_> =
            Lexer::within(bytes, branch.directive.start as usize..branch.directive.end as usize).collect();
        let holds = match &line[..] {
            [_, word, name] if word.is("ifdef") || word.is("ifndef") => {
                macros.is_defined(name).map(|is_defined| is_defined == word.is("ifdef"))
            }
            [_, word, test @ ..] if (word.is("if") || word.is("elif")) && test.len() <= LONGEST_TEST => {
                macros.holds(test)
            }
            _ => None,
        };
        let earlier_arm_is_taken = branch.previous.is_some_and(|previous| settled[previous]);
        if earlier_arm_is_taken || holds == Some(false) {
            arms.push(branch.directive.end..branch.end);
        }
        settled.push(earlier_arm_is_taken || holds == Some(true));
    }
    arms
}

struct Macros {
    target: Target,
    stage: Stage,
}

impl Macros {
    fn is_defined(&self, name: &Token) -> Option<bool> {
        self.value(name).map(|_| self.stage != Stage::Host || !name.is("__CUDA_ARCH__"))
    }

    fn value(&self, token: &Token) -> Option<i64> {
        let (major, minor) = (i64::from(self.target.toolkit.0), i64::from(self.target.toolkit.1));
        match token.text {
            b"CUDART_VERSION" | b"CUDA_VERSION" | b"__CUDART_API_VERSION" => Some(major * 1000 + minor * 10),
            b"__CUDACC_VER_MAJOR__" => Some(major),
            b"__CUDACC_VER_MINOR__" => Some(minor),
            b"__CUDA_ARCH__" if self.stage == Stage::Device => Some(i64::from(self.target.arch) * 10),
            b"__CUDA_ARCH__" if self.stage == Stage::Host => Some(0),
            b"CUB_VERSION" | b"THRUST_VERSION" if major == 13 => Some(300_000 + minor * 100),
            b"CUFFT_VERSION" if major == 13 => Some(12_000),
            b"CCCL_VERSION" if major == 13 => Some(3_000_000 + minor * 1000),
            b"CCCL_MAJOR_VERSION" | b"CUB_MAJOR_VERSION" | b"THRUST_MAJOR_VERSION" if major == 13 => Some(3),
            number => std::str::from_utf8(number).ok()?.trim_end_matches(['u', 'U', 'l', 'L']).parse().ok(),
        }
    }

    fn holds(&self, test: &[Token]) -> Option<bool> {
        self.evaluate(test).map(|value| value != 0)
    }

    /// `None` where it depends on another macro, or on an operator that version tests do not use.
    fn evaluate(&self, tokens: &[Token]) -> Option<i64> {
        if let Some(at) = LOOSEST_FIRST.iter().find_map(|operators| last_outside_brackets(tokens, operators)) {
            let (left, right) = (self.evaluate(&tokens[..at]), self.evaluate(&tokens[at + 1..]));
            let either_is = |truth: bool| [left, right].iter().flatten().any(|&value| (value != 0) == truth);
            return Some(i64::from(match tokens[at].text {
                b"||" => either_is(true) || left.and(right).map(|_| false)?,
                b"&&" => !either_is(false) && left.and(right).map(|_| true)?,
                b"==" => left? == right?,
                b"!=" => left? != right?,
                b"<" => left? < right?,
                b"<=" => left? <= right?,
                b">" => left? > right?,
                _ => left? >= right?,
            }));
        }
        match tokens {
            [only] => self.value(only),
            [not, operand @ ..] if not.is("!") => self.holds(operand).map(|holds| i64::from(!holds)),
            [word, name] | [word, _, name, _] if word.is("defined") => self.is_defined(name).map(i64::from),
            [open, inner @ .., _] if open.is("(") && closing(tokens, 0) == Some(tokens.len() - 1) => {
                self.evaluate(inner)
            }
            _ => None,
        }
    }
}

fn last_outside_brackets(tokens: &[Token], operators: &[&str]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().rposition(|token| {
        depth += i32::from(token.is(")")) - i32::from(token.is("("));
        depth == 0 && operators.iter().any(|operator| token.is(operator))
    })
}
