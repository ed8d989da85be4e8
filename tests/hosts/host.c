// Emits each line of its input, and says so; the arguments `check` and `applied` are as in host.py.
// First it checks the answers to bad calls.
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <atlas_hook.h>
#include <stdio.h>
#include <string.h>

// The host's own, with the names of OpenSSL's and zstd's. Linking fails, or ours get called, if those leak.
int OPENSSL_init_ssl(void) { assert(0); return 0; }
int ZSTD_versionNumber(void) { assert(0); return 0; }

static void note(int level, const char *message, void *count) {
    *(int *)count += level == ATLAS_HOOK_LOG_WARNING && strstr(message, "did you mean atlas.hook.ship");
}

// A callback may use the hook whose line it is given.
static void call_back_in(int level, const char *message, void *hook) {
    atlas_hook_counts counts;
    (void)level, (void)message;
    atlas_hook_stats(hook, &counts, sizeof counts);
}

static void check_bad_calls(void) {
    static int warnings;
    atlas_hook *hook;
    atlas_hook_counts counts;
    assert(atlas_hook_abi_version() == ATLAS_HOOK_ABI_VERSION);
    assert(atlas_hook_open(NULL, NULL, NULL) == ATLAS_HOOK_BAD_ARGUMENT);
    assert(atlas_hook_open(NULL, (const char *[]){"a=\xff", NULL}, &hook) == ATLAS_HOOK_BAD_ARGUMENT && !hook);
    assert(atlas_hook_open("missing", NULL, &hook) == ATLAS_HOOK_SETTINGS && strstr(atlas_hook_last_error(), "missing"));
    assert(atlas_hook_emit(NULL, "{}", 2) == ATLAS_HOOK_BAD_ARGUMENT);

    atlas_hook_set_log(note, &warnings);
    assert(!atlas_hook_open(NULL, (const char *[]){"atlas.hook.ship=false", "atlas.hook.shipp=1", NULL}, &hook));
    assert(warnings == 1);
    atlas_hook_set_log(NULL, NULL);
    assert(atlas_hook_emit(hook, NULL, 2) == ATLAS_HOOK_BAD_ARGUMENT);
    assert(atlas_hook_emit(hook, "{}", (size_t)-1) == ATLAS_HOOK_BAD_ARGUMENT);
    assert(atlas_hook_emit(hook, "\"\xff\"", 3) == ATLAS_HOOK_INVALID_EVENT && strstr(atlas_hook_last_error(), "UTF-8"));
    const char *good = "{\"builder\": \"hive_database\", \"name\": \"a\"}";
    assert(atlas_hook_emit_all(hook, (atlas_hook_event[]){{good, strlen(good)}, {"{", 1}}, 2) == ATLAS_HOOK_INVALID_EVENT);
    assert(atlas_hook_stats(hook, NULL, sizeof counts) == ATLAS_HOOK_BAD_ARGUMENT);
    assert(!atlas_hook_stats(hook, &counts, sizeof counts) && counts.accepted == 0 && counts.refused == 3);
    assert(!atlas_hook_flush(hook, 0) && !atlas_hook_close(hook, 0) && !atlas_hook_close(hook, 0));
    assert(atlas_hook_emit(hook, good, strlen(good)) == ATLAS_HOOK_CLOSED);
}

int main(int count, char **arguments) {
    char line[4096];
    atlas_hook *hook;
    check_bad_calls();
    assert(!atlas_hook_open(NULL, NULL, &hook));
    atlas_hook_set_log(call_back_in, hook);
    if (count > 1 && !strcmp(arguments[1], "check")) {
        while (fgets(line, sizeof line, stdin)) {
            int checked = atlas_hook_check(hook, line, strlen(line));
            if (checked == ATLAS_HOOK_INVALID_EVENT) printf("bad: %s\n", atlas_hook_last_error());
            else puts(checked == ATLAS_HOOK_UNCHECKED ? "unchecked" : checked ? "failed" : "checked");
        }
        return atlas_hook_close(hook, 0);
    }
    if (count > 1 && !strcmp(arguments[1], "applied")) {
        while (fgets(line, sizeof line, stdin)) {
            assert(!atlas_hook_emit(hook, line, strlen(line)));
            int waited = atlas_hook_wait_until_applied(hook, 120000);
            if (waited == ATLAS_HOOK_MISSING) printf("missing: %s\n", atlas_hook_last_error());
            else puts(waited ? "waiting" : "applied");
        }
        return atlas_hook_close(hook, 5000);
    }
    while (fgets(line, sizeof line, stdin)) {
        assert(!atlas_hook_emit(hook, line, strlen(line)));
        puts("accepted");
        fflush(stdout);
    }
    int flushed = atlas_hook_flush_status(hook, 120000);
    puts(flushed == ATLAS_HOOK_UNDELIVERABLE ? "undeliverable" : flushed ? "pending" : "delivered");
    atlas_hook_set_log(NULL, NULL);
    atlas_hook_close(hook, 5000);
    return 0;
}
