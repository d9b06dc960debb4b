//! Runs the examples in the manual.

#[doc = include_str!("../../README.md")]
struct Readme;

#[doc = include_str!("../../docs/guide.md")]
struct Guide;

#[doc = include_str!("../../docs/language.md")]
struct Language;

#[doc = include_str!("../../docs/types.md")]
struct Types;

#[doc = include_str!("../../docs/gradients.md")]
struct Gradients;

#[doc = include_str!("../../docs/arrays.md")]
struct Arrays;

#[doc = include_str!("../../docs/cookbook.md")]
struct Cookbook;
