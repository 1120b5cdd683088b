"""What the user's ssh configuration and login shell may be."""

import os

from support.plans import in_the_way, step_of
from support.require import require_programs
from support.wait import wait_until

WORDS = ["a!b", "!!", "it's", "back\\slash\\", "\\'", "$HOME `id` *", "", "~", "a=b"]
START_FILES = {"bash": ".bashrc", "zsh": ".zshenv", "tcsh": ".cshrc",
               "fish": ".config/fish/config.fish"}


def test_any_login_shell_and_another_users_configuration(sites):
    require_programs("tcsh", "fish", "zsh")
    site = sites(workers=1).boot_running()
    # Each is a reason for ssh's Include to refuse the file.
    os.chown(site.ssh_config, 65534, 65534)
    site.ssh_config.chmod(0o666)
    for shell in "fish", "zsh", "tcsh":
        site.hosts["login"].add_login(shell, site.key)
        site.hosts["login"].sh(f"usermod -s /usr/bin/{shell} {shell}")
        site.spec["provider"]["ssh"] = {"user": shell}
        for words in WORDS, [*WORDS, "two\nlines\n"]:
            done = site.run("exec", "--", "printf", "<%s>", *words)
            assert done.stdout == "".join(f"<{word}>" for word in words), shell
        assert site.run("exec", "--", "sh", "-c", "true\nexit 7", status=7).stdout == ""

    for name in "ctl", "w1":
        site.hosts[name].add_login("tcsh", site.key, sudo=True)
        site.hosts[name].sh("usermod -s /usr/bin/tcsh tcsh")
    site.hosts["login"].put("/etc/sudoers.d/tcsh", "tcsh ALL=(ALL) NOPASSWD: ALL\n")
    site.spec["provider"]["ssh"]["sudo"] = True
    site.adopt()
    site.assert_converged()


def test_what_a_login_shell_exports_hides_no_job(sites):
    require_programs("tcsh", "fish", "zsh")
    site = sites(workers=1).boot_running()
    site.adopt()
    job = site.submit().wait_running()
    site.spec.update(image={"version": "2"}, hooks={"image": "true"})
    for shell, file in START_FILES.items():
        for host in site.hosts.values():
            host.add_login(shell, site.key)
            host.sh(f"usermod -s /bin/{shell} {shell} && mkdir -p ~{shell}/.config/fish")
        line = "setenv SQUEUE_USERS nobody" if shell == "tcsh" else "export SQUEUE_USERS=nobody"
        site.hosts["ctl"].put(f"~{shell}/{file}", f"{line}; touch ~/started\n")
        site.spec["provider"]["ssh"] = {"user": shell}
        assert in_the_way(step_of(site.plan(), "image-update")) == [job.id], shell
        site.hosts["ctl"].sh(f"test -e ~{shell}/started")
    job.finish()


def test_the_user_sets_how_long_a_link_may_be_silent_and_the_lock_lasts_longer(sites):
    site = sites(workers=1).boot_running()
    site.adopt()
    begun, go = site.shared / "begun", site.shared / "go"
    site.spec["hooks"] = {"image": f"touch {begun}; until [ -e {go} ]; do sleep 0.05; done"}
    original = site.ssh_config.read_text()
    # With 0 ssh never drops a link, so the lock gets a connection with our default.
    for interval, lock_seconds in (30, 124), (0, 12):
        site.ssh_config.write_text(f"{original} ServerAliveInterval {interval}\n")
        site.spec["image"] = {"version": f"v{interval}"}
        applying = site.start("apply", "--yes")
        wait_until(begun.exists, "the hook runs")
        wait_until(lambda: site.hosts["ctl"].sh(f"pgrep -f '^timeout {lock_seconds} sh' || true"),
                   "the lock has that time-out")
        go.touch()
        output = applying.stdout.read()
        assert applying.wait() == 0, output
        begun.unlink()
        go.unlink()
