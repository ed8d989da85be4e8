//! How the shared library is linked.

fn main() {
    // A thread of ours may outlive the last hook by a moment, so `dlclose` must not unmap its code. macOS never unloads a
    // library that has thread-local variables, as this one has.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "macos") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/libatlas_hook.dylib");
    } else {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libatlas_hook.so.1");
    }
}
