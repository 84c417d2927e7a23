//! The memory in use on each GPU, as a counter of its process.

use std::collections::BTreeMap;

use roctap_analysis::{Image, Unreadable};

use super::writer::{Track, Writer};
use crate::shown::memory_name;

pub fn write(writer: &mut Writer, process: Track, image: &Image) -> Result<(), Unreadable> {
    let mut tracks = BTreeMap::new();
    image.visit_device_memory(|gpu, time_ns, bytes| {
        let new = || writer.counter_track(process, &memory_name(gpu), "bytes");
        let track = *tracks.entry(gpu).or_insert_with(new);
        writer.counter(track, time_ns, bytes as f64);
    })
}
