//! Compiles the small C, C++, Fortran and HIP programs that tests, demos and benchmarks run.
//!
//! Warnings are errors, and `plugin-api/include` is on the include path. The host needs gcc and g++.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};

use crate::setup::{cache, gfortran, rocm_prefix};
use crate::workspace::{release_dir, root};
use crate::{bundle, process};

/// The architecture of the virtual GPU.
const GPU_ARCH: &str = "gfx90a";

/// How to turn one source file into a program or a shared library.
///
/// ```no_run
/// # use xtask::Build;
/// let program = Build::new("tests/programs/workload.hip").compile()?;
/// let smoke = Build::new("tests/programs/hsa_smoke.c").rocm(&["hsa-runtime64"]).compile()?;
/// let tool = Build::new("tool.c").shared().flags(["-DVERBOSE"]).compile_to("/tmp/libtool.so")?;
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug, Hash)]
pub struct Build {
    source: PathBuf,
    product: Product,
    clang: bool,
    rocm_libraries: Option<Vec<String>>,
    flags: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
enum Product {
    Program,
    Library,
    CodeObject,
}

impl Build {
    /// Starts from a `.c`, `.cpp`, `.f90` or `.hip` file, absolute or relative to the repository.
    /// A `.hip` file is linked to the HIP runtime.
    pub fn new(source: impl AsRef<Path>) -> Self {
        let source = root().join(source);
        let is_hip = source.extension().is_some_and(|extension| extension == "hip");
        let product = Product::Program;
        let build = Self { source, product, clang: false, rocm_libraries: None, flags: Vec::new() };
        if is_hip { build.rocm(&["amdhip64"]) } else { build }
    }

    /// Makes a shared library in place of a program.
    pub fn shared(mut self) -> Self {
        self.product = Product::Library;
        self
    }

    /// Makes only the kernels of a `.hip` file, as a code object that HSA can load.
    pub fn code_object(mut self) -> Self {
        self.product = Product::CodeObject;
        self
    }

    /// Compiles C or C++ with clang in place of gcc.
    pub fn clang(mut self) -> Self {
        self.clang = true;
        self
    }

    /// Adds ROCm's headers and run path, and links the named libraries (`"amdhip64"`, …), if any.
    pub fn rocm(mut self, libraries: &[&str]) -> Self {
        let all = self.rocm_libraries.get_or_insert_default();
        all.extend(libraries.iter().map(|name| name.to_string()));
        self
    }

    /// Links the release build of the host, which is built if need be.
    pub fn host(self) -> Result<Self> {
        let dir = release_dir()?;
        let flags = [
            "-L".as_ref(),
            dir.as_os_str(),
            "-Xlinker".as_ref(),
            "-rpath".as_ref(),
            "-Xlinker".as_ref(),
            dir.as_os_str(),
        ];
        // The older kind of run path wins over the debug build that cargo puts in LD_LIBRARY_PATH.
        Ok(self.flags(flags).flags(["-Wl,--disable-new-dtags", "-lrocprofiler-sdk"]))
    }

    /// Adds compiler or linker arguments. They follow the source file and override the defaults.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.flags.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        self
    }

    /// Builds `STEM`, `libSTEM.so` or `STEM.hsaco` under `target/programs/`, once per process, and returns its
    /// path. Parallel tests may ask for the same build, and run it while others ask.
    pub fn compile(&self) -> Result<PathBuf> {
        static FRESH: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
        let fresh = || FRESH.lock().unwrap_or_else(PoisonError::into_inner);

        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        let dir = root().join(format!("target/programs/{:016x}", hasher.finish()));
        let stem = self.source.file_stem().unwrap_or_default().display();
        let output = dir.join(match self.product {
            Product::Program => stem.to_string(),
            Product::Library => format!("lib{stem}.so"),
            Product::CodeObject => format!("{stem}.hsaco"),
        });

        let lock = cache::lock_file(&output)?;
        lock.lock()?;
        if !fresh().contains(&output) {
            let next = self.compile_to(output.with_added_extension("next"))?;
            // Replacing an equal file would leave running copies mapped from a deleted one.
            if fs::read(&output).ok() == Some(fs::read(&next)?) {
                fs::remove_file(next)?;
            } else {
                fs::rename(next, &output)?;
            }
            fresh().insert(output.clone());
        }
        Ok(output)
    }

    /// Builds the file `output`, whose directory must exist, and returns its path.
    pub fn compile_to(&self, output: impl AsRef<Path>) -> Result<PathBuf> {
        let output = std::path::absolute(output)?;
        let link = |driver: &Path, flags: &[&OsStr]| {
            self.clone().flags(flags).link(driver, &self.source, &output)
        };
        let clang = |name| anyhow::Ok(rocm_prefix()?.join("bin").join(name));
        match self.source.extension().and_then(OsStr::to_str) {
            Some("c") if self.clang => link(&clang("clang-19")?, &[])?,
            Some("cpp") if self.clang => link(&clang("clang++-19")?, &[])?,
            Some("c") => link("gcc".as_ref(), &[])?,
            Some("cpp") => link("g++".as_ref(), &[])?,
            Some("f90") => {
                let modules = tempfile::tempdir()?;
                link(&gfortran()?, &["-J".as_ref(), modules.path().as_ref()])?;
            }
            Some("hip") => self.build_hip(&output)?,
            _ => bail!("cannot compile {}: expected .c, .cpp, .f90 or .hip", self.source.display()),
        }
        Ok(output)
    }

    /// Does what hipcc would, without HIP's headers or device libraries.
    fn build_hip(&self, output: &Path) -> Result<()> {
        let [code, fat_binary, object] =
            ["co", "fatbin", "o"].map(|extension| output.with_added_extension(extension));
        let clang = |output: &Path| -> Result<Command> {
            let bin = rocm_prefix()?.join("bin");
            let mut clang = self.compiler(bin.join("clang-19"), output)?;
            clang.arg("-B").arg(bin).arg(format!("--offload-arch={GPU_ARCH}"));
            clang.args(["-nogpuinc", "-nogpulib", "-Qunused-arguments", "-c"]);
            clang.arg(&self.source).args(&self.flags);
            Ok(clang)
        };
        process::capture(clang(&code)?.args(["--offload-device-only", "--no-gpu-bundle-output"]))?;
        if self.product == Product::CodeObject {
            return Ok(fs::rename(code, output)?);
        }
        fs::write(&fat_binary, bundle::wrap(GPU_ARCH, &fs::read(&code)?))?;
        let host_side = ["--offload-host-only", "-Xclang", "-fcuda-include-gpubinary", "-Xclang"];
        process::capture(clang(&object)?.args(host_side).arg(&fat_binary))?;
        let mut linking = self.clone();
        linking.flags.retain(|flag| flag != "-Xarch_host");
        linking.link("g++".as_ref(), &object, output)?;
        Ok([code, fat_binary, object].iter().try_for_each(fs::remove_file)?)
    }

    fn link(&self, driver: &Path, input: &Path, output: &Path) -> Result<()> {
        let mut command = self.compiler(driver, output)?;
        command
            .args((self.product == Product::Library).then_some("-shared"))
            .arg(input)
            .args(&self.flags);
        if let Some(libraries) = &self.rocm_libraries {
            // The prefix also has the newer libstdc++ that its libraries need.
            let lib = rocm_prefix()?.join("lib");
            command.arg("-L").arg(&lib).args(["-Xlinker", "-rpath", "-Xlinker"]).arg(&lib);
            command.args(libraries.iter().map(|name| format!("-l{name}")));
        }
        process::capture(command.args(["-pthread", "-ldl"]))
            .with_context(|| format!("cannot build {}", self.source.display()))?;
        Ok(())
    }

    fn compiler(&self, program: impl AsRef<OsStr>, output: &Path) -> Result<Command> {
        let mut command = Command::new(program);
        command.current_dir(root()).arg("-o").arg(output);
        command.args(["-O2", "-g", "-fPIC", "-Wall", "-Wextra", "-Werror"]);
        command.args(["-Iplugin-api/include", "-Itests/programs"]);
        if self.rocm_libraries.is_some() {
            command.arg("-idirafter").arg(rocm_prefix()?.join("include"));
        }
        Ok(command)
    }
}
