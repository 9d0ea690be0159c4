#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    scylla_ser_fuzz::resave::binary(input);
});
