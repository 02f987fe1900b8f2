//! A function as an editable tree of statements whose leaves are the user's own bytes.

mod arguments;
mod build;
mod declaration;
mod expansion;
mod layout;
mod lex;
mod print;
mod spell;
mod test;
mod text;
mod tree;

pub use self::arguments::{Arguments, CallEdit};
pub use self::build::build;
pub use self::declaration::{Declared, TypeName, declarators, element_type, result_type, scalar_type};
pub use self::layout::{Layout, line_end, line_start};
pub use self::lex::{Lexed, Token, TokenKind, words};
pub use self::print::print;
pub use self::spell::{Patch, Speller};
pub use self::test::Test;
pub(super) use self::text::text;
pub use self::text::{NameId, Piece, Precedence, Text, operator};
pub use self::tree::*;
