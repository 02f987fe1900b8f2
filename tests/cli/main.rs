//! The interface, through the binary.

#[path = "../common/mod.rs"]
mod common;

mod apply;
mod baseline;
mod changed;
mod compare;
mod compile_db;
mod config;
mod diff;
mod errors;
mod fixtures;
mod formats;
mod fuzz;
mod harm;
mod html;
mod integrations;
mod interrupted;
mod libclang;
mod repositories;
mod review;
mod scale;
mod stored;
mod suppressions;
mod targets;
mod upgrade;
mod validation;
mod verify;
