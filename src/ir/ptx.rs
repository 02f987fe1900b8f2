//! Reads inline PTX far enough to find its barriers, shuffles, votes and jumps, and their operands.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Intrinsic, Members, Name, Operation, Shuffle};

#[derive(Debug, Default, PartialEq)]
pub struct Instruction<'t> {
    /// The labels that stand before it.
    pub labels: Vec<&'t str>,
    /// The `p` of `@p add`, or the `!p` of `@!p add`.
    pub predicate: Option<&'t str>,
    /// Some threads may skip it, for its predicate or for a jump before it or back to it.
    pub guarded: bool,
    /// `shfl.sync.up.b32`
    pub opcode: &'t str,
    pub operands: Vec<&'t str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jump<'t> {
    /// `bra`, to a label.
    Branch(&'t str),
    /// `exit`, which ends the thread.
    Exit,
    /// `ret`
    Return,
}

/// A label after the last instruction gets one with an empty opcode.
pub fn instructions(text: &str) -> Vec<Instruction<'_>> {
    let mut all: Vec<Instruction> = text.split(';').filter_map(instruction).collect();
    for from in 0..all.len() {
        let skipped = match all[from].jump() {
            None => continue,
            Some(Jump::Exit | Jump::Return) => from + 1..all.len(),
            Some(Jump::Branch(label)) => match all.iter().position(|target| target.labels.contains(&label)) {
                Some(to) if to <= from => to..from + 1,
                to => from + 1..to.unwrap_or(all.len()),
            },
        };
        all[skipped].iter_mut().for_each(|instruction| instruction.guarded = true);
    }
    all
}

fn instruction(text: &str) -> Option<Instruction<'_>> {
    let (mut rest, mut labels, mut predicate) = (text, Vec::new(), None);
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '{' || c == '}');
        let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if word.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, next_line)| next_line);
        } else if let Some(name) = word.strip_prefix('@') {
            (predicate, rest) = (Some(name), after);
        } else if let Some((label, _)) = word.split_once(':').filter(|(_, tail)| !tail.starts_with(':')) {
            labels.push(label);
            rest = &rest[label.len() + 1..];
        } else if word.is_empty() && labels.is_empty() {
            return None;
        } else {
            let operands = after.split(',').map(str::trim).filter(|operand| !operand.is_empty()).collect();
            return Some(Instruction { labels, predicate, guarded: predicate.is_some(), opcode: word, operands });
        }
    }
}

/// The words of a string literal, escapes and all, that may be opcodes, each with its offset. It has no operands,
/// since an instruction may go on in another literal.
pub fn opcodes(literal: &[u8]) -> impl Iterator<Item = (usize, Instruction<'_>)> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)(?:\\[nt]|\b)([a-z][\w.]*)").expect("the pattern is valid"));
    WORD.captures_iter(literal).filter_map(|found| {
        let word = found.get(1)?;
        let opcode = str::from_utf8(word.as_bytes()).ok()?;
        Some((word.start(), Instruction { opcode, ..Instruction::default() }))
    })
}

/// The `3` of `%3`, `!%3` or `%3|p`.
pub fn operand_number(operand: &str) -> Option<usize> {
    operand.split('|').next()?.trim().trim_start_matches('!').strip_prefix('%')?.parse().ok()
}

pub fn literal(operand: &str) -> Option<i64> {
    let digits = operand.trim_end_matches(['U', 'u']);
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => i64::from_str_radix(hex, 16).ok(),
        None => digits.parse().ok(),
    }
}

impl<'t> Instruction<'t> {
    pub fn jump(&self) -> Option<Jump<'t>> {
        match self.stem() {
            "bra" | "brx" => Some(Jump::Branch(self.operands.first().copied().unwrap_or_default())),
            "exit" => Some(Jump::Exit),
            "ret" => Some(Jump::Return),
            _ => None,
        }
    }

    pub fn stem(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.opcode.split('.').skip(1).any(|part| part == modifier)
    }

    /// It may make threads wait for each other, though it is no barrier of the whole block.
    pub fn waits(&self) -> bool {
        matches!(self.stem(), "bar" | "barrier" | "mbarrier")
    }

    /// The bytes that a load, a store or an atomic touches.
    pub fn width(&self) -> i64 {
        let number = |prefixes: &[char]| {
            self.opcode.split('.').find_map(|part| part.strip_prefix(prefixes)?.parse::<i64>().ok())
        };
        number(&['v']).unwrap_or(1).saturating_mul(number(&['b', 'u', 's', 'f']).map_or(1, |bits| bits / 8))
    }

    pub fn site(&self) -> Option<(Name, Intrinsic)> {
        // One more operand is a thread count: a named barrier, which may be for some warps only.
        let is_named = |intrinsic: &Intrinsic| {
            intrinsic.members == Members::Block && self.operands.len() != if self.has("red") { 3 } else { 1 }
        };
        Some((self.opcode.into(), self.intrinsic().filter(|intrinsic| !is_named(intrinsic))?))
    }

    /// What the opcode alone says.
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        let masked = if self.has("sync") { Members::Mask } else { Members::Implicit };
        let pick = |choices: &[(&str, Operation)]| {
            choices.iter().find(|(name, _)| self.has(name)).map(|&(_, operation)| operation)
        };
        let (operation, members) = match self.stem() {
            "shfl" => {
                let kinds =
                    [("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Xor), ("idx", Shuffle::Index)];
                (pick(&kinds.map(|(name, kind)| (name, Operation::Shuffle(kind))))?, masked)
            }
            "vote" => (
                pick(&[
                    ("any", Operation::Any),
                    ("all", Operation::All),
                    ("uni", Operation::Uni),
                    ("ballot", Operation::Ballot),
                ])?,
                masked,
            ),
            "match" => (Operation::Match, Members::Mask),
            "redux" => (Operation::Collective, Members::Mask),
            "activemask" => (Operation::ActiveMask, Members::Implicit),
            "barrier" if self.has("cluster") => return None,
            "bar" if self.has("warp") => (Operation::Sync, Members::Mask),
            "bar" | "barrier" if self.has("red") => (Operation::SyncVote, Members::Block),
            "bar" | "barrier" if self.has("sync") => (Operation::Sync, Members::Block),
            _ => return None,
        };
        Some(Intrinsic { operation, members })
    }
}
