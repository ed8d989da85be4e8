//! The command line, and which code runs each command.

use std::ffi::OsString;
use std::path::PathBuf;

use atlas_hook::Config;
use atlas_hook::internal::admin::Settings;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::exit::Exit;
use crate::{
    arguments, catalog, check, confirm, daemon, demo, doctor, emit, examples, exit, expire, logs, output, serve, spool,
    sync,
};

const AFTER_HELP: &str =
    "Exit codes: 0 done, 1 failed, 2 bad usage, settings or input, 75 events are safe but not there yet.";

/// Report metadata and lineage to Apache Atlas without losing an event
#[derive(Parser)]
#[command(name = "atlas-hook", version, after_help = AFTER_HELP)]
struct Program {
    /// The settings file, or the folder of an atlas-application.properties
    #[arg(long, value_name = "FILE", global = true, display_order = 100)]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Accept events from files or standard input, and try to deliver them
    Emit(emit::Arguments),
    /// Find the events that Atlas would discard, and send nothing
    Check(check::Arguments),
    /// Find out whether the events that were delivered are in Atlas
    Confirm(confirm::Arguments),
    /// Make the catalog match a source of tables or topics
    Sync(sync::Arguments),
    /// Delete the old entities of one type, such as executions
    Expire(expire::Arguments),
    /// Deliver every queue under the spool dir
    Daemon(daemon::Arguments),
    /// Look at the spool, and repair it
    #[command(subcommand)]
    Spool(spool::Command),
    /// Explain the settings, and check each step to the destination
    Doctor(doctor::Arguments),
    #[command(flatten)]
    Catalog(catalog::Command),
    /// Run a small Atlas for tests and local work
    Serve(serve::Arguments),
    /// Watch events survive an outage, with nothing else installed
    Demo(demo::Arguments),
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

/// Returns the exit code.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let matches = command().get_matches_from(arguments);
    let program = Program::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    logs::start(matches!(&program.command, Command::Daemon(daemon) if daemon.json_logs));
    let config = program.config.map_or_else(Config::new, Config::from_file);
    let config = with_given_settings(config, &matches);
    exit::code(run(program.command, &config))
}

/// Adds each `-D`, from the outermost command to the innermost.
fn with_given_settings(mut config: Config, matches: &ArgMatches) -> Config {
    for (key, value) in matches.get_many::<(String, String)>("setting").unwrap_or_default() {
        config = config.with(key, value);
    }
    match matches.subcommand() {
        Some((_, inner)) => with_given_settings(config, inner),
        None => config,
    }
}

fn run(command: Command, config: &Config) -> anyhow::Result<Exit> {
    match command {
        Command::Emit(arguments) => emit::run(&arguments, Settings::load(config)?),
        Command::Check(arguments) => check::run(&arguments, &Settings::load(config)?),
        Command::Confirm(arguments) => confirm::run(&arguments, &Settings::load(config)?),
        Command::Sync(arguments) => sync::run(&arguments, Settings::load(config)?),
        Command::Expire(arguments) => expire::run(&arguments, &Settings::load(config)?),
        Command::Daemon(arguments) => daemon::run(&arguments, Settings::load(config)?),
        Command::Spool(command) => spool::run(&command, &Settings::load(config)?),
        Command::Doctor(arguments) => doctor::run(&arguments, &Settings::load(config)?),
        Command::Catalog(command) => catalog::run(&command, config),
        Command::Serve(arguments) => serve::run(&arguments, config),
        Command::Demo(arguments) => demo::run(&arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut self::command(), "atlas-hook", &mut script);
            output::verbatim(&String::from_utf8_lossy(&script))?;
            Ok(Exit::Done)
        }
    }
}

pub(crate) fn command() -> clap::Command {
    examples::add_to(with_settings_option(Program::command()), "")
}

/// Each level gets its own `-D`: of a global option, clap keeps only the innermost level's values.
fn with_settings_option(command: clap::Command) -> clap::Command {
    let option = clap::Arg::new("setting")
        .short('D')
        .value_name("KEY=VALUE")
        .action(clap::ArgAction::Append)
        .value_parser(arguments::key_and_value)
        .help("A setting, which wins over the file and the environment")
        .display_order(101);
    command.arg(option).mut_subcommands(with_settings_option)
}
