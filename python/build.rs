//! How the extension module is linked.

fn main() {
    // Python's own symbols come from the interpreter that loads the module. Apple's linker must be told so.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "macos") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-undefined,dynamic_lookup");
    }
}
