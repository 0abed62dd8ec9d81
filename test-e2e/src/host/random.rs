//! Random numbers, for names and addresses that no other sandbox has.

use std::fs::File;
use std::io::Read;

pub fn random() -> u64 {
    let mut bytes = [0; 8];
    File::open("/dev/urandom").and_then(|mut file| file.read_exact(&mut bytes)).expect("read /dev/urandom");
    u64::from_ne_bytes(bytes)
}
