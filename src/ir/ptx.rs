//! Reads inline PTX far enough to find its barriers, shuffles and votes, and their operands.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Intrinsic, Members, Name, Operation, Shuffle};

#[derive(Debug, PartialEq)]
pub struct Instruction<'t> {
    /// Under a predicate, as in `@p add`.
    pub guarded: bool,
    /// `shfl.sync.up.b32`
    pub opcode: &'t str,
    pub operands: Vec<&'t str>,
}

pub fn instructions(text: &str) -> Vec<Instruction<'_>> {
    text.split(';').filter_map(instruction).collect()
}

fn instruction(text: &str) -> Option<Instruction<'_>> {
    let mut rest = text;
    let mut guarded = false;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '{' || c == '}');
        let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if word.starts_with("//") {
            rest = rest.split_once('\n')?.1;
        } else if word.starts_with('@') || word.ends_with(':') {
            guarded |= word.starts_with('@');
            rest = after;
        } else {
            let operands = after.split(',').map(str::trim).filter(|operand| !operand.is_empty()).collect();
            return (!word.is_empty()).then_some(Instruction { guarded, opcode: word, operands });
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
        Some((word.start(), Instruction { guarded: false, opcode, operands: Vec::new() }))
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

impl Instruction<'_> {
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
            "bar" if self.has("warp") => (Operation::Sync, Members::Mask),
            "bar" | "barrier" if self.has("red") => (Operation::SyncVote, Members::Block),
            "bar" | "barrier" if self.has("sync") => (Operation::Sync, Members::Block),
            _ => return None,
        };
        Some(Intrinsic { operation, members })
    }
}
