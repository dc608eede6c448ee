//! The sandbox.

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_gitops::lua::{Error, Libraries, Script};

fn run_with(libraries: Libraries, source: &str) -> Result<Value, Error> {
    let object = json!({"spec": {"replicas": 3, "ratio": 0.5, "ports": [80, null, 443]}});
    Script::compile(source, libraries)?.run(&[("obj", &object)], "2030-01-02T03:04:05Z".parse().unwrap())
}

fn run(source: &str) -> Result<Value, Error> {
    run_with(Libraries::Open, source)
}

#[test]
fn json_goes_in_and_comes_out() {
    assert_eq!(run("return obj.spec"), Ok(json!({"replicas": 3, "ratio": 0.5, "ports": [80, 443]})));
    assert_eq!(run("return obj.spec.replicas .. ' of ' .. obj.spec.replicas * 2"), Ok(json!("3 of 6")));
    assert_eq!(run("local unused = 1"), Ok(Value::Null));
}

#[test]
fn what_json_cannot_hold_is_refused() {
    assert_eq!(run("local t = {} t.t = t return t"), Err(Error::Depth));
    for source in ["return {print}", "return {1, a = 2}", "return {[2] = 1}", "return {0/0}", "return {[{}] = 1}"] {
        assert!(matches!(run(source), Err(Error::NotJson(_))), "{source}");
    }
    assert_eq!(run("local t = {('x'):rep(1e6)} for _ = 1, 40 do t = {t, t} end return t"), Err(Error::Memory));
}

#[test]
fn errors_name_their_line() {
    assert!(matches!(run("\nreturn {"), Err(Error::Syntax(why)) if why.starts_with("<string>:2:")));
    let error = run("\n\nreturn obj.status.phase").unwrap_err().to_string();
    assert_eq!(error, "<string>:3: attempt to index field 'status' (a nil value)");
}

#[test]
fn the_machine_is_out_of_reach() {
    let names = "io, debug, package, coroutine, load, loadstring, loadfile, dofile, collectgarbage, string.dump, \
                 math.random, os.execute, os.getenv, os.exit, os.remove, os.clock, require('os').execute";
    assert_eq!(run(&format!("return {{{names}}}")), Ok(json!({})));
    assert_eq!(run("require('io')"), Err(Error::Raised("<string>:1: module 'io' is not available".into())));
    assert!(matches!(run("\u{1b}Lua"), Err(Error::Syntax(why)) if why.contains("binary chunk")));
}

#[test]
fn strings_and_math_need_the_open_libraries() {
    assert_eq!(run_with(Libraries::Basic, "return {string, math, os}"), Ok(json!({})));
    assert_eq!(run_with(Libraries::Basic, "return require('os').date('!%Y')"), Ok(json!("2030")));
    assert_eq!(run("return ('a-b'):gsub('%-', '+') .. math.floor(1.5) .. ('v12'):match('%d+')"), Ok(json!("a+b112")));
}

#[test]
fn scripts_for_lua_5_1_run() {
    let source = "for _, port in ipairs(obj.spec.ports) do if port == 80 then goto next end ::next:: end
                  return {table.getn(obj.spec.ports), table.maxn({[7] = 1}), unpack({4})}";
    assert_eq!(run_with(Libraries::Basic, source), Ok(json!([2, 7, 4])));
    assert_eq!(run("-- \\.\nreturn 'a\\\\.b\\.c\\-d' .. math.log10(100)"), Ok(json!("a\\.b.c-d2")));
}

#[test]
fn the_clock_is_the_callers() {
    let source = "return {os.date('%FT%T'), os.time() - os.time({year = '2029', month = 13, day = 2, hour = 3})}";
    assert_eq!(run(source), Ok(json!(["2030-01-02T03:04:05", 245])));
}

#[test]
fn keys_come_in_order() {
    let source = "local keys = {} for key in pairs({5, d = 1, a = 1, c = 1, b = 1}) do table.insert(keys, key) end
                  return keys";
    assert_eq!(run(source), Ok(json!([1, "a", "b", "c", "d"])));
}

#[test]
fn a_run_leaves_nothing_for_the_next() {
    let script = Script::compile("table.seen = (table.seen or 0) + 1 return table.seen", Libraries::Basic).unwrap();
    assert_eq!([(); 2].map(|()| script.run(&[], Timestamp::UNIX_EPOCH)), [Ok(json!(1)), Ok(json!(1))]);
}

#[test]
fn a_script_can_catch_its_own_errors() {
    assert_eq!(run("return {pcall(error, 'a')}"), Ok(json!([false, "a"])));
    assert_eq!(run("return {xpcall(error, string.upper, 'a')}"), Ok(json!([false, "A"])));
}

#[test]
fn endless_work_is_stopped_wherever_it_hides() {
    for source in [
        "while true do end",
        "local function spin() while true do end end while true do pcall(spin) end",
        "local function spin() while true do end end while true do xpcall(spin, spin) end",
        "error(setmetatable({}, {__tostring = function() while true do end end}))",
        "return ('a'):rep(60):find(('a*'):rep(20) .. 'b')",
        "return ('a'):rep(60):gsub(('(.-)'):rep(20) .. 'b', '')",
        "return ('a'):rep(1e6):find(('a'):rep(1e5) .. 'b', 1, true)",
        "return (''):rep(2e9)",
        "local a, b = ('a'):rep(8e6), ('a'):rep(8e6) while a == b do end",
        "local t = {} while true do table.insert(t, 1, 1) end",
        "local t = {} for at = 1, 1e4 do t[at] = at end while true do table.sort(t) end",
    ] {
        assert_eq!(run(source), Err(Error::Steps), "{source}");
    }
    let finalizer = run("setmetatable({}, {__gc = function() while true do end end})");
    assert_eq!(finalizer, Err(Error::Raised("<string>:1: __gc is not allowed".into())));
}

#[test]
fn endless_growth_is_stopped() {
    assert_eq!(run("local text = 'x' while true do text = text .. text end"), Err(Error::Memory));
    assert!(run("local function deeper() return 1 + deeper() end return deeper()").is_err());
}
