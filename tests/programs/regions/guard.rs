//! A Rust program with regions, built with no link flag.

use roctap_plugin_api::Region;

fn main() {
    let _outer = Region::new(&"outer and more"[..5]);
    std::thread::spawn(|| Region::register(7, "by id")).join().unwrap();
    for _ in 0..3 {
        let _by_id = Region::with_id(7);
        let _unknown = Region::with_id(8);
        let _inner = Region::new("inner\0");
    }
    let unwound = std::panic::catch_unwind(|| {
        let _region = Region::new("unwound");
        std::panic::resume_unwind(Box::new(()));
    });
    let _after = Region::new("after");
    println!("{}", unwound.is_err());
}
