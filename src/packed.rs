//! Values that wait in memory, serialised and compressed.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The IR and the facts are mostly places, which repeat, so they shrink to a small part of their size.
pub struct Packed<T> {
    bytes: Box<[u8]>,
    value: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> Packed<T> {
    pub fn new(value: &T) -> Self {
        let bytes = postcard::to_stdvec(value).expect("derived forms serialise");
        // A copy, since shrinking the compressor's large buffer in place would fragment the heap.
        Packed { bytes: lz4_flex::block::compress_prepend_size(&bytes).as_slice().into(), value: PhantomData }
    }

    pub fn unpack(&self) -> T {
        let bytes = lz4_flex::block::decompress_size_prepended(&self.bytes).expect("`new` compressed it");
        postcard::from_bytes(&bytes).expect("`new` serialised it")
    }
}
