//! A map whose keys are addresses.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

pub type AddressMap<K, V> = HashMap<K, V, BuildHasherDefault<AddressHasher>>;

pub const fn address_map<K, V>() -> AddressMap<K, V> {
    HashMap::with_hasher(BuildHasherDefault::new())
}

/// One multiplication, because launches, retains and releases must stay cheap.
#[derive(Default)]
pub struct AddressHasher(u64);

pub fn mix(address: u64) -> u64 {
    address.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(26)
}

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes
            .iter()
            .for_each(|byte| self.write_u64(u64::from(*byte)));
    }

    fn write_u64(&mut self, address: u64) {
        self.0 = mix(self.0 ^ address);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
