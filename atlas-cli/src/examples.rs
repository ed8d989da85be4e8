//! The examples in each command's help.

use clap::Command;

/// By command. No argument has a space, so that a test can split them.
const EXAMPLES: &[(&str, &[&str])] = &[
    (
        "",
        &[
            "demo",
            "-D atlas.kafka.bootstrap.servers=localhost:9092 emit events.jsonl",
            "--config /etc/hive/conf spool status",
        ],
    ),
    (
        "emit",
        &[
            "emit events.jsonl",
            "emit --wait 60 --receipts first.json second.json",
            "emit --wait 60 --applied table.json",
        ],
    ),
    ("check", &["check events.jsonl", "-D atlas.hook.types.file=types.json check events.jsonl"]),
    ("confirm", &["confirm --since 2h", "confirm --timeout 600 --json"]),
    ("sync", &["sync --dry-run --delete tables.jsonl", "sync --delete tables.jsonl", "sync --kafka-topics"]),
    ("expire", &["expire --type hive_process_execution --older-than 90d --purge"]),
    ("daemon", &["daemon --metrics 0.0.0.0:9464", "daemon --listen 5000", "daemon --drain --timeout 600"]),
    ("doctor", &["--config /etc/hive/conf doctor", "doctor --offline --json"]),
    ("spool status", &["spool status --json"]),
    ("spool list", &["spool list --queue hive"]),
    ("spool cat", &["spool cat --since 2h", "spool cat --dead"]),
    ("spool find", &["spool find sales.orders"]),
    ("spool verify", &["spool verify"]),
    ("spool drop", &[r"spool drop --name 'tmp\..*' --since 2h --dry-run"]),
    ("spool redirect", &["spool redirect ATLAS_HOKO ATLAS_HOOK"]),
    ("spool requeue", &["spool requeue", "spool requeue --missing", "spool requeue --archive --since 2026-03-01"]),
    ("spool import", &["spool import /var/spool/atlas/hive"]),
    ("entity get", &["entity get hive_table sales.orders@primary"]),
    ("entity delete", &["entity delete hive_table sales.scratch@primary"]),
    ("search", &["search orders", "search --type hive_table --where owner=etl"]),
    ("lineage", &["lineage hive_table sales.orders@primary --direction input --format mermaid"]),
    ("audit", &["audit hive_table sales.orders@primary --limit 5"]),
    ("types show", &["types show hive_table"]),
    ("types apply", &["types apply model.json"]),
    ("types export", &["types export"]),
    ("purge", &["purge --file guids.txt --yes"]),
    ("watch", &["watch --group policies --json"]),
    ("serve", &["serve --data catalog"]),
    ("demo", &["demo --keep", "demo events.jsonl"]),
    ("completions", &["completions bash"]),
];

/// `path` is the command's own name after those above it.
pub fn add_to(mut command: Command, path: &str) -> Command {
    if let Some((_, examples)) = EXAMPLES.iter().find(|(own, _)| *own == path) {
        let notes = command.get_after_help().map(|notes| format!("{notes}\n\n")).unwrap_or_default();
        command = command.after_help(format!("{notes}Examples:\n  atlas-hook {}", examples.join("\n  atlas-hook ")));
    }
    command.mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        add_to(inner, path.trim_start())
    })
}

#[cfg(test)]
mod tests {
    use super::{Command, EXAMPLES};

    #[test]
    fn each_command_has_examples_that_parse() {
        fn check(command: &Command) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(command.has_subcommands() || help.contains("Examples:"), "{}", command.get_name());
            command.get_subcommands().for_each(check);
        }
        check(&crate::program::command());
        for example in EXAMPLES.iter().flat_map(|(_, examples)| *examples) {
            crate::program::command()
                .try_get_matches_from(format!("atlas-hook {example}").replace('\'', "").split(' '))
                .unwrap();
        }
    }
}
