#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use scylla_ser_fuzz::differential;

/// One change in this many stores the document in another way, which no change of bytes would reach.
const RESTORE_EVERY: u32 = 64;

fuzz_target!(|input: &[u8]| differential::check(input));

fuzz_mutator!(|buffer: &mut [u8], len: usize, max_len: usize, seed: u32| {
    if seed.is_multiple_of(RESTORE_EVERY)
        && let Some(other) = differential::stored_otherwise(&buffer[..len], seed / RESTORE_EVERY)
        && other.len() <= max_len
    {
        buffer[..other.len()].copy_from_slice(&other);
        return other.len();
    }
    fuzzer_mutate(buffer, len, max_len)
});
