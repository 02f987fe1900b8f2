//! The values and the sets of active threads that stand for a whole block at once.
//!
//! An integer is `constant + table[thread] + symbol`. With 256 threads, `blockIdx.x * blockDim.x + threadIdx.x` is the
//! table 0..256 plus the sum `256 * blockIdx.x`. Dividing by 32 is then exact, and gives a table that is constant in
//! each warp. A symbol is unknown, but has a partition: the classes of threads that are sure to agree on it.

mod active;
mod arithmetic;
mod conjunctions;
mod feasible;
mod logic;
mod rivals;
mod symbols;
mod tables;
mod threads;
mod users;
mod worlds;

pub use self::active::{Active, Literal};
pub use self::arithmetic::gcd;
pub use self::rivals::Rivals;
pub use self::symbols::{ANY, Algebra, Freedom, Garbage, Int, Op, Sym, Taint, Traits};
pub use self::tables::{Partition, Table, Tables};
pub use self::threads::Threads;
pub use self::users::Users;
pub use self::worlds::{Atoms, Input, Scale, World};
