//! What the preload reads from a function's name, against MPICH's prototypes.

#[allow(dead_code)]
#[path = "../../../preload/src/mpi/role.rs"]
mod role;

use roctap_plugin_api::mpi::FUNCTIONS;
use roctap_tests::Mpi;
use role::{Form, Kind, MAX_ARGUMENTS, Role};

#[test]
fn each_role_fits_its_prototype() {
    let header = std::fs::read_to_string(Mpi::Mpich.prefix().join("include/mpi_proto.h")).unwrap();
    assert_eq!(FUNCTIONS.len(), 208);
    for name in FUNCTIONS.iter().map(|name| name.to_str().unwrap()) {
        let Role { kind, form, arity, is_wide } = Role::of(name).expect(name);
        let list = header.split_once(&format!("int {name}(")).unwrap().1.split_once(')').unwrap().0;
        let all = Vec::from_iter(list.split(',').map(str::trim).filter(|&it| it != "void"));
        assert!(arity == all.len() && arity <= MAX_ARGUMENTS, "{name} has {arity}: {list}");
        assert_eq!(is_wide, list.contains("MPI_Count"), "{name}");
        let has = |at: usize, text| assert!(all[at].contains(text), "{name}: {at} is no {text}");
        match kind {
            Kind::Collective { communicator, .. } => has(communicator, "MPI_Comm comm"),
            Kind::Create { made, .. } => has(made, "MPI_Comm *"),
            Kind::Complete { flag: Some(at), .. } | Kind::MatchedProbe { flag: Some(at) } => {
                has(at, "int *flag")
            }
            Kind::SendReceive { receive_count } => has(receive_count, "count"),
            _ => {}
        }
        if form != Form::Blocking {
            has(arity - 1, "MPI_Request *request");
        }
    }
}
