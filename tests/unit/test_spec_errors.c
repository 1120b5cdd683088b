/* What each mistake in a spec is reported as, word for word. */
#include "spec_fixture.h"

static void syntax_errors_name_their_cause(void **state)
{
    (void)state;
    static const struct spec_case cases[] = {
        { LOCAL "policy:\n"
                "\tjobs: wait\n",
          "7:1 tab: YAML does not allow a tab here | indent with spaces" },
        { LOCAL "partitions:\n"
                "  p: {nodes: workers-[0-1]}\n",
          "7:22 unquoted-hostlist: a hostlist inside [ ] or { } needs quotes | quote it, as in "
          "[\"gpu[01-04]\"]" },
        { LOCAL "partitions:\n"
                "  p:\n"
                "    nodes: [workers-[0-1]]\n",
          "8:21 unquoted-hostlist: a hostlist inside [ ] or { } needs quotes | quote it, as in "
          "[\"gpu[01-04]\"]" },
        { LOCAL "labels:\n"
                "  team: \u201cml\u201d\n",
          "7:9 curly-quote: \u201c is a curly quote, not a YAML quote | retype the quotes as "
          "straight ones: \" or '" },
        { LOCAL "partitions:\n"
                "  p: {nodes: \u201cworkers-[0-1]\u201d}\n",
          "7:14 curly-quote: \u201c is a curly quote, not a YAML quote | retype the quotes as "
          "straight ones: \" or '" },
        { LOCAL "labels:\n"
                "  a: \"x\n"
                "  b: y\n",
          "7:6 syntax: this quote is never closed | add the closing quote" },
        { LOCAL "labels: {a: x\n"
                "slurmVersion: 24.11\n",
          "6:9 syntax: this bracket is never closed, or a comma is missing | reading stopped on "
          "line 7" },
        { LOCAL "labels:\n"
                "  a: x\n"
                "   b: y\n",
          "8:5 syntax: invalid YAML: mapping values are not allowed in this context | check the "
          "indentation here and on the line above, and quote any value that holds \": \" or starts "
          "with a symbol" },
        { LOCAL "labels\n"
                "slurmVersion: 24.11\n",
          "6:1 syntax: this line is not \"key: value\" | put a colon and a space after the key" },
        { LOCAL "workers: 3\n",
          "6:1 duplicate-key: \"workers\" is set twice | it is also on line 5; keep one" },
        { LOCAL "labels: *nope\n", "6:9 alias: *nope has no complete &nope before it | an anchor "
                                   "reaches only to the end of its own document" },
        { LOCAL "labels: &a {x: *a}\n", "6:16 alias: *a has no complete &a before it | an anchor "
                                        "reaches only to the end of its own document" },
        { LOCAL "labels: !vault {}\n", "6:9 tag: YAML tags are not supported | remove it, or quote "
                                       "the value if it starts with \"!\"" },
        { LOCAL "labels: {<<: x}\n", "6:14 syntax: << takes a map or a list of maps" },
        { LOCAL "labels:\n<<<<<<< HEAD\n  a: x\n=======\n  a: y\n>>>>>>> theirs\n",
          "7:1 syntax: this line marks a merge conflict that was not resolved | keep the right "
          "version, and delete git's <<<<<<<, ======= and >>>>>>> lines" },
        { LOCAL "labels:\n  a: y\n>>>>>>> 1a2b3c4 (labels: add a)\n",
          "8:1 syntax: this line marks a merge conflict that was not resolved | keep the right "
          "version, and delete git's <<<<<<<, ======= and >>>>>>> lines" },
        { LOCAL "```\n", "6:1 syntax: this line is a Markdown code fence | delete it" },
        { LOCAL "labels: {{ team }}\n", "6:10 syntax: a key must be text, not a map | if this is a "
                                        "{{ placeholder }}, fill it in" },
        { LOCAL "---\n"
                "partitions: {p: {nodes: ALL}}\n",
          "7:1 missing-key: this document needs \"apiVersion\" and \"kind\" | if it is part of the "
          "spec above, remove the --- between them" },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void hidden_characters_are_refused(void **state)
{
    (void)state;
    static const struct spec_case cases[] = {
        { LOCAL "# note\u2028state: absent\n",
          "6:7 hidden-character: U+2028 is a line break that editors may not show | delete it" },
        { LOCAL "# note\rstate: absent\n",
          "6:7 hidden-character: U+000D is a line break that editors may not show | delete it" },
        { LOCAL "# \xE2\x80\xAE"
                "eton\n",
          "6:3 hidden-character: U+202E is a character that reorders the text on screen | delete "
          "it" },
        { LOCAL "x-a: \"x\\0y\"\n", "6:6 hidden-character: text cannot hold a NUL" },
        { LOCAL "labels:\n"
                "  a:\u00a0x\n"
                "  b: y\n",
          "7:3 hidden-character: there is a no-break or zero-width space here | retype the spaces "
          "on this line" },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void keys_are_checked_against_the_platform(void **state)
{
    (void)state;
    static const struct spec_case cases[] = {
        { LOCAL "partition: {}\n",
          "6:1 unknown-key: unknown key \"partition\" in the spec | did you mean \"partitions\"?" },
        { LOCAL "hosts: n1\n"
                "users: {}\n",
          "6:1 unsupported: provider local does not have \"hosts\" | remove it; null removes a key "
          "that comes from a template\n"
          "7:1 unsupported: provider local does not have \"users\" | remove it; null removes a key "
          "that comes from a template" },
        { LOCAL "state: terminated\n", "6:8 unsupported: provider local does not have the state "
                                       "\"terminated\" | choose from: present, absent" },
        { CLUSTER "provider: {type: lokal}\n",
          "4:18 unknown-provider: unknown provider type \"lokal\" | did you mean \"local\"?" },
        { CLUSTER "provider: local\n",
          "4:11 bad-value: provider must be a map such as {type: local}, not \"local\"" },
        { CLUSTER "workers: 1\n", "1:1 missing-key: the spec needs \"provider\" | provider: Where "
                                  "the cluster runs, such as {type: local}." },
        { CLUSTER "provider: {type: local}\nnodeSets: {a: null}\n",
          "1:1 missing-key: the spec needs \"workers\" | say how many nodes, as in workers: 4" },
        { CLUSTER "provider: {type: local}\n",
          "1:1 missing-key: the spec needs \"workers\" | say how many nodes, as in workers: 4" },
        { CLUSTER "provider: {type: ssh, ssh: {host: h}}\n"
                  "hosts: n1\npartitions: {p: {nodes: ALL}}\n",
          "4:1 missing-key: provider ssh needs \"controller\" | controller: The machines that run "
          "slurmctld, the primary first.\n"
          "4:29 unsupported: provider ssh does not have \"host\" | remove it; null removes a key "
          "that comes from a template" },
        { CLUSTER "provider: {type: external}\n"
                  "workers: 1\n",
          "4:18 missing-key: provider external needs \"determined\" | it manages nothing else; for "
          "Slurm itself, use provider ssh\n"
          "5:1 unsupported: provider external does not have \"workers\" | remove it; null removes "
          "a key that comes from a template" },
        { TIR "nodeSets: {a: {workers: 1}}\n",
          "6:1 unsupported: provider tir does not have \"nodeSets\" | remove it; null removes a "
          "key that comes from a template" },
        { LOCAL "hooks: {healthcheck: \"true\", reboot: \"true\"}\n",
          "6:9 unknown-key: unknown key \"healthcheck\" in hooks | did you mean \"healthCheck\"?\n"
          "6:30 bad-value: a name in hooks must be one of provision, release, image, healthCheck, "
          "not \"reboot\"" },
        { LOCAL "plan:\n", "6:1 empty-value?: \"plan\" has no value, so it is left out | give it "
                           "one ({} is an empty map), or write null" },
        { "apiVersion: sconverg/v1\n"
          "kind: Cluster\n"
          "name: a\n"
          "provider: {type: local}\n"
          "workers: 1\n",
          "1:13 bad-value: apiVersion must be sconverge/v1, not \"sconverg/v1\" | did you mean "
          "\"sconverge/v1\"?" },
        { "kind: Cluster\n"
          "name: a\n"
          "provider: {type: local}\n"
          "workers: 1\n",
          "1:1 missing-key: the spec needs \"apiVersion\" | apiVersion: Always sconverge/v1." },
        { TEMPLATE "state: absent\n"
                   "plan: {cpu: 1}\n",
          "4:1 conflict: a Template has no state | set it in each Cluster, so that one line never "
          "deletes several\n"
          "5:8 unknown-key: unknown key \"cpu\" in plan | did you mean \"cpus\"?" },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void bad_values_say_what_is_expected(void **state)
{
    (void)state;
    static const struct spec_case cases[] = {
        { LOCAL "plan: {cpus: many, memory: 5X, price: \"1,995\"}\n",
          "6:14 bad-value: cpus must be a whole number from 1 to 65533, not \"many\"\n"
          "6:28 bad-value: memory must be a size such as 4000M, 512G or 1.5T, not \"5X\"\n"
          "6:39 bad-value: price must be a number such as 1995.20, with no commas or currency "
          "sign, not \"1,995\"" },
        { LOCAL "slurmVersion: 21.08\n",
          "6:15 bad-value: slurmVersion must be a Slurm release, 22.05 or later, not \"21.08\"" },
        { LOCAL "policy: {jobs: requeu, drainDeadline: 24, maxUnavailable: 0%}\n",
          "6:16 bad-value: jobs must be one of wait, requeue, cancel, not \"requeu\" | did you "
          "mean \"requeue\"?\n"
          "6:39 bad-value: drainDeadline must be a time with its unit, such as 90s, 10m, 1h30m or "
          "2d, not \"24\"\n"
          "6:59 bad-value: maxUnavailable must be a count of at least 1, or a share from 1% to "
          "100%, not \"0%\"" },
        { LOCAL "policy: {canary: 10%}\n",
          "6:18 bad-value: canary must be a count of nodes, or a hostlist, not \"10%\"" },
        { LOCAL "policy: {canary: gpu7}\n",
          "6:18 unknown-node: canary names gpu7, which is no node of this cluster | give nodes by "
          "Slurm's names, or a count; 0 for no canary" },
        { LOCAL "policy: {canary: 0, soak: 1h}\n",
          "6:27 conflict: soak needs a canary, and canary is 0 | remove one of the two" },
        { LOCAL "image: {probe: uname -r}\n",
          "6:9 missing-key: an image with a probe needs \"version\" | give what the probe prints "
          "on a node that is up to date" },
        { SSH "image: {version: v2, probe: uname, reboot: true}\n",
          "6:36 missing-key: image.reboot needs slurmConf.RebootProgram | add RebootProgram: "
          "/sbin/reboot, and a ResumeTimeout that is longer than a boot takes" },
        { SSH "image: {version: v2}\n",
          "6:1 missing-hook: no hook can give the nodes this image | add hooks.image, which "
          "installs it; or image.probe, to declare the version that they already run" },
        { LOCAL "policy:\n"
                "  windows: {days: [sat, sonday], from: \"25:00\"}\n",
          "7:25 bad-value: days must be days of the week, such as [sat, sun] or mon-fri, not "
          "\"sonday\"\n"
          "7:40 bad-value: from must be a time of day from 00:00 to 23:59, not \"25:00\"" },
        { LOCAL "policy:\n"
                "  windows: [{timeZone: Europe/Bern}]\n",
          "7:24 bad-time-zone: unknown time zone \"Europe/Bern\" | write a name such as "
          "Europe/Berlin, in that letter case; only UTC works without the tzdata package" },
        { LOCAL "policy:\n"
                "  windows: [{date: 2027-02-30}]\n",
          "7:20 bad-value: date must be a date such as 2027-01-11, not \"2027-02-30\"" },
        { LOCAL "policy:\n"
                "  windows: [{date: 2027-02-03, days: sat}]\n",
          "7:32 bad-value: a window has either a date or days | remove one of them, or write two "
          "windows" },
        { LOCAL "volumes: [{mount: /a}]\n", "6:1 bad-value: volumes must be a map, not a list | "
                                            "write each as \"NAME: ...\", with no dash before it" },
        { "apiVersion: sconverge/v1\n"
          "kind: Cluster\n"
          "name: My_Cluster\n"
          "provider: {type: local}\n"
          "workers: 1\n",
          "3:7 bad-value: name must be up to 50 of a-z, 0-9 and -, starting with a letter and not "
          "ending in -, not \"My_Cluster\"" },
        { SSH "volumes: {v: {type: xfs, mount: /a, options: hard,nconnect=8}}\n",
          "6:51 unknown-key: unknown key \"nconnect=8\" in v | inside { }, quote a value that "
          "holds a comma, and put a space after each colon" },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void slurm_keys_are_checked_on_their_line(void **state)
{
    (void)state;
    static const struct spec_case cases[] = {
        { LOCAL "slurmConf: {KilWait: 1, MaxTime: 5}\n",
          "6:13 unknown-slurm-key: Slurm has no key \"KilWait\" for slurmConf | did you mean "
          "\"KillWait\"?\n"
          "6:25 unknown-slurm-key: Slurm has no key \"MaxTime\" for slurmConf | it belongs in a "
          "partition" },
        { LOCAL "slurmConf: {KillWait: 1, killwait: 2}\n",
          "6:26 duplicate-key: \"KillWait\" is set twice | it is also on line 6; keep one" },
        { LOCAL "slurmConf: {KillWait: soon}\n",
          "6:23 bad-slurm-value: KillWait cannot be \"soon\": Slurm expects a number | give a "
          "whole number without a unit, or UNLIMITED" },
        { LOCAL "slurmConf: {SrunPortRange: 600-900}\n",
          "6:28 bad-slurm-value: SrunPortRange cannot be \"600-900\": only root's srun could "
          "listen on a port below 1024 | give a range such as 60001-63000" },
        { LOCAL "slurmConf: {KillWait: 060}\n",
          "6:23 surprising-value?: Slurm reads KillWait=060 as octal, which is 48 | write 60 or "
          "48, whichever is meant" },
        { LOCAL "slurmConf: |\n"
                "  # pasted\n"
                "  KillWait=60\n"
                "\n"
                "  WaitTme=1\n"
                "  KillWait=30\n"
                "  NodeName=n1\n"
                "  NodeName=n2\n"
                "  oops\n",
          "10:3 unknown-slurm-key: Slurm has no key \"WaitTme\" for slurmConf | did you mean "
          "\"WaitTime\"?\n"
          "11:3 duplicate-key: \"KillWait\" is set twice | it is also on line 8; keep one\n"
          "12:3 misplaced-slurm-key: NodeName cannot be set here | declare nodes with hosts, "
          "workers or nodeSets, and their keys in nodeConf\n"
          "14:3 bad-slurm-line: expected Key=value at \"oops\"; a value with spaces needs double "
          "quotes | each line of this block is Key=value, as in slurm.conf" },
        { LOCAL "slurmConf: {AccountingStorageLoc: /x}\n",
          "6:13 slurm-key-version: Slurm 22.05 and later do not start with AccountingStorageLoc | "
          "remove it" },
        { LOCAL "slurmVersion: 22.05\n"
                "slurmConf: {TLSType: tls/none}\n",
          "7:13 slurm-key-version: TLSType needs Slurm 24.05 or later | remove it, or correct "
          "slurmVersion" },
        { LOCAL "slurmVersion: 22.05\n"
                "slurmConf: {Prolog: [/a, /b]}\n",
          "7:13 slurm-key-version: more than one Prolog needs Slurm 24.05 or later" },
        { LOCAL "scripts: {prolog: \"exit 0\"}\n"
                "slurmConf: {prolog: /bin/true}\n",
          "6:11 conflict: scripts.prolog and Prolog in slurmConf cannot both be set | Prolog is at "
          "a.yaml:7; remove one" },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void nodes_and_partitions_must_agree(void **state)
{
    (void)state;
    static const struct spec_case cases[] = {
        { CLUSTER SSH_PROVIDER "nodeSets:\n"
                               "  a: {hosts: \"n[1-2]\"}\n"
                               "  b: {hosts: \"n[2-3]\"}\n",
          "7:14 duplicate-node: node n2 is in both \"a\" and \"b\" | a node is in one set, but may "
          "be in several partitions" },
        { CLUSTER SSH_PROVIDER "nodeSets:\n"
                               "  a: {hosts: \"n[1-2]\", workers: 1}\n"
                               "  b: {hosts: \"n[2-3]\"}\n"
                               "  c: {workers: 1}\n",
          "6:14 duplicate-node: node n2 is in both \"b\" and \"a\" | a node is in one set, but may "
          "be in several partitions\n"
          "8:3 missing-key: node set \"c\" needs \"hosts\" | name the machines, as in hosts: "
          "node[01-04]" },
        { SSH "workers: 5\n", "6:10 too-many-workers: workers is 5, but hosts names only 4 | add "
                              "the new machines to hosts" },
        { SSH "nodeSets: {a: {hosts: m1}}\n",
          "5:1 conflict: hosts cannot be used with nodeSets | move it into a set; null removes one "
          "from a template" },
        { SSH "nodeConf: {NodeAddr: \"10.0.0.[1-3]\"}\n",
          "6:22 count-mismatch: NodeAddr has 3 values, but node set \"workers\" has 4 hosts | give "
          "one for each host, in the same order" },
        { SSH "partitions: {p: {nodes: worker}}\n",
          "6:25 unknown-node: partition \"p\" names unknown node or node set \"worker\" | did you "
          "mean \"workers\"?" },
        { SSH "partitions: {p: {nodes: \"n[4-5]\"}}\n",
          "6:25 unknown-node: partition \"p\" names unknown node \"n5\" | the sets are workers; "
          "the nodes are n[1-4]" },
        { SSH "workers: 3\n"
              "partitions: {p: {nodes: n4}}\n",
          "7:25 unknown-node: partition \"p\" names unknown node or node set \"n4\" | it is a "
          "spare host of \"workers\": only the first `workers` are in Slurm" },
        { CLUSTER SSH_PROVIDER "hosts: n[4-1]\n"
                               "partitions: {p: {nodes: n1}}\n",
          "5:8 bad-hostlist: bad hostlist \"n[4-1]\": a range runs backwards" },
        { CLUSTER SSH_PROVIDER "hosts: n[1-2],n1\n", "5:8 duplicate-node: hosts names n1 twice" },
        { SSH "partitions:\n"
              "  p: {nodes: ALL, default: true}\n"
              "  q: {nodes: ALL, default: YES}\n",
          "8:19 two-defaults: partitions \"p\" and \"q\" are both the default | keep default: true "
          "in one of them" },
        { SSH "partitions:\n"
              "  DEFAULT: {defaultTime: 2:00:00}\n"
              "  p: {nodes: ALL, maxTime: 60}\n",
          "7:26 default-time: partition \"p\" has DefaultTime 2:00:00, above its MaxTime 60 | "
          "lower DefaultTime, or raise MaxTime" },
        { SSH "partitions: {p: {maxTime: 60}}\n",
          "6:14 empty-partition?: partition \"p\" has no nodes, so its jobs will never start | add "
          "nodes: ALL, or nodes: \"\" if that is meant" },
        { SSH "partitions: {default: {nodes: ALL}}\n",
          "6:14 reserved-name: Slurm cannot have a partition named \"default\" | write DEFAULT for "
          "every partition's defaults, or choose another name and set default: true" },
        { SSH "slurmConf: {NodeSet: \"s Nodes=n9\"}\n",
          "6:22 unknown-node: NodeSet \"s\" names unknown node \"n9\"" },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void text_cannot_break_out(void **state)
{
    (void)state;
    static const struct spec_case cases[] = {
        { LOCAL "slurmConf: {MailDomain: \"a\\nProlog=/x\"}\n",
          "6:25 bad-slurm-value: MailDomain has a line break | write it on one line" },
        { LOCAL "partitions: {\"p Default=YES\": {nodes: ALL}}\n",
          "6:14 bad-value: a name in partitions must be up to 64 letters, digits and _ . + -, with "
          "no symbol first, not \"p Default=YES\"" },
        { LOCAL "plan: {gpus: 1, gpuType: \"a Weight=1\"}\n",
          "6:26 bad-value: gpuType must be a name of letters, digits and _ . -, not \"a "
          "Weight=1\"" },
        { SSH "volumes: {v: {type: nfs, mount: \"/a\\nb\", source: -oremount}}\n",
          "6:33 bad-value: mount must be an absolute path below /, without //, .. or control "
          "characters, not text with a line break\n"
          "6:50 bad-value: source must be a device, share or path, with no control character and "
          "no dash first, not \"-oremount\"" },
        { SSH "volumes: {v: {type: xfs, mount: /a/../etc, options: \"rw\\n/x /y\"}}\n",
          "6:33 bad-value: mount must be an absolute path below /, without //, .. or control "
          "characters, not \"/a/../etc\"\n"
          "6:53 bad-value: options must be options joined by commas, with no space, quote, # or "
          "backslash, not text with a line break" },
        { LOCAL "files: {../passwd: x, slurm.conf: x, sconverge-prolog: x}\n",
          "6:9 bad-value: a name in files must be a file name with no slash, space or leading dot, "
          "not \"../passwd\"\n"
          "6:23 reserved-name: slurm.conf is written from the spec | put its keys in slurmConf\n"
          "6:38 reserved-name: file names that start with \"sconverge\" are kept for its own "
          "files" },
        { CLUSTER "provider: {type: ssh, controller: -oProxyCommand, ssh: {user: \"a b\"}}\n"
                  "hosts: n1\npartitions: {p: {nodes: ALL}}\n",
          "4:35 bad-hostlist: bad hostlist \"-oProxyCommand\": a name starts with a dash\n"
          "4:63 bad-value: user must be letters, digits and _ . @ + -, with no symbol first, not "
          "\"a b\"" },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void keys_and_secrets_are_checked(void **state)
{
    (void)state;
    static const struct spec_case cases[] = {
        { LOCAL "sshKeys: {k: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQF}\n",
          "6:14 bad-ssh-key: SSH key \"k\" is damaged or cut short | copy the whole line from the "
          ".pub file again" },
        { LOCAL "sshKeys: {k: keys/ops.pub}\n",
          "6:14 bad-ssh-key: SSH key \"k\" is not a public key | write the key itself, or {file: "
          "PATH} for a .pub file" },
        { LOCAL "sshKeys: {k: {file: keys/none.pub}}\n",
          "6:21 missing-file: keys/none.pub does not exist | a path is relative to the file that "
          "names it; in a revision, the file must be committed" },
        { LOCAL "sshKeys: {k: command=x ssh-ed25519 AAAA}\n",
          "6:14 bad-ssh-key: SSH key \"k\" does not start with a key type that sshd accepts | use "
          "an Ed25519, ECDSA or RSA key, with no options before it" },
        { LOCAL "sshKeys: {k: \"ssh-ed25519 AAAA\\nssh-rsa AAAA\"}\n",
          "6:14 bad-ssh-key: SSH key \"k\" has more than one line | give each key its own label, "
          "and keep it on one line" },
        { LOCAL "sshKeys:\n"
                "  k: |\n"
                "    -----BEGIN OPENSSH PRIVATE KEY-----\n",
          "7:6 private-key: k holds a private key | a spec takes only the public half, the .pub "
          "file; if this key was ever pushed, replace it" },
        { SSH "determined: {master: {db: {password: hunter2}}}\n",
          "6:38 plain-secret: password is a secret, so it must be {env: NAME} or {sealed: TEXT} | "
          "NAME is an environment variable that holds it; if the secret itself was ever pushed, "
          "replace it" },
        { SSH "determined: {url: 'u:hunter2@host'}\n",
          "6:19 plain-secret: url may not hold a login or a query, where secrets would show | give "
          "only the scheme, host, port and path" },
        { SSH "users: {root: {uid: 1}, a: {uid: 5}, b: {uid: 5}}\n",
          "6:9 reserved-name: root cannot be managed under users | root's keys go in the top-level "
          "sshKeys\n"
          "6:47 duplicate-uid: users \"a\" and \"b\" both have uid 5 | give each its own, or they "
          "own each other's files" },
        { LOCAL "scripts: {epilog: scripts/prolog.sh}\n",
          "6:19 path-as-script?: epilog runs \"scripts/prolog.sh\" as a command on the cluster | "
          "for a script in this repository, write {file: scripts/prolog.sh}" },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void cost_is_limited(void **state)
{
    (void)state;
    static const struct spec_case cases[] = {
        { LOCAL "plan: {price: 10.5, currency: usd}\n"
                "policy: {maxHourlyCost: 20}\n",
          "7:25 too-costly: the cluster costs 21 USD per hour, above maxHourlyCost 20 | use fewer "
          "workers or a cheaper plan, or raise the limit" },
        { LOCAL "policy: {maxHourlyCost: 20}\n",
          "6:25 no-price: maxHourlyCost is set, but node set \"workers\" has no price | add price, "
          "per node-hour, to its plan" },
        { CLUSTER "provider: {type: local}\n"
                  "workers: 3\n"
                  "plan: {price: 0.1}\n"
                  "policy: {maxHourlyCost: 0.3}\n",
          "" },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void a_misspelt_key_is_not_also_missing(void **state)
{
    (void)state;
    static const struct spec_case cases[] = {
        { CLUSTER "provider: {type: local}\nwrkers: 3\n",
          "5:1 unknown-key: unknown key \"wrkers\" in the spec | did you mean \"workers\"?" },
        { CLUSTER "provider: {type: local}\nnodeSet: {a: {workers: 1}}\n",
          "5:1 unknown-key: unknown key \"nodeSet\" in the spec | did you mean \"nodeSets\"?" },
        { LOCAL "volumes:\n  a: {type: tmpfs, mont: /a}\n  b: {type: tmpfs}\n",
          "7:20 unknown-key: unknown key \"mont\" in a | did you mean \"mount\"?\n"
          "8:3 missing-key: b needs \"mount\" | mount: Where workers and login nodes see the "
          "volume." },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void ssh_needs_a_partition_and_a_node(void **state)
{
    (void)state;
    static const struct spec_case cases[] = {
        { SSH "partitions: {DEFAULT: {maxTime: 5}}\n",
          "6:1 missing-key: slurmctld does not start without a partition | add one, as in "
          "partitions: {main: {nodes: ALL, default: true}}" },
        { SSH "workers: 0\n", "6:10 worker-count: slurmctld does not start without a node | keep "
                              "one worker; to stop managing the cluster, set state: absent" },
        { SSH "workers: 0\npartitions: null\nstate: absent\n", "" },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void local_stays_in_its_folder(void **state)
{
    (void)state;
    static const struct spec_case cases[] = {
        { CLUSTER "provider: {type: local}\n"
                  "workers: 513\n",
          "5:10 worker-count: provider local runs 1 to 512 workers, not 513 | each is a slurmd on "
          "this machine" },
        { CLUSTER "provider: {type: local}\n"
                  "workers: 0\n",
          "5:10 worker-count: provider local runs 1 to 512 workers, not 0 | to delete the cluster, "
          "set state: absent" },
        { CLUSTER "provider: {type: local}\n"
                  "nodeSets: {a_b: {workers: 1}}\n",
          "5:12 bad-value: on provider local, a set's name is up to 24 letters, digits and - | its "
          "nodes are named after it, as hosts: a_b-0, a_b-1..." },
        { LOCAL "volumes:\n"
                "  a: {type: bind, mount: /a}\n"
                "  b: {type: tmpfs, mount: /usr/b}\n"
                "  c: {type: nfs, mount: /a/}\n"
                "  d: {mount: /d}\n",
          "7:3 missing-key: bind volume \"a\" needs an absolute path as its source | name a folder "
          "on this machine, as in source: /srv/a\n"
          "8:27 reserved-mount: a volume at /usr/b would hide files that the nodes need | mount it "
          "elsewhere, such as /scratch or /mnt/b\n"
          "9:13 bad-value: type must be one of bind, tmpfs, not \"nfs\"\n"
          "9:25 duplicate-mount: volumes \"a\" and \"c\" are both mounted at /a | give each its "
          "own path\n"
          "10:3 missing-key: d needs \"type\" | type: bind or tmpfs" },
        { LOCAL "slurmConf: {slurmctldport: 1}\n"
                "nodeConf: {Port: 2}\n",
          "6:13 managed-slurm-key: provider local sets SlurmctldPort itself | remove it: this key "
          "keeps the cluster in its folder and on loopback\n"
          "7:12 managed-slurm-key: provider local sets Port itself | remove it: this key keeps the "
          "cluster in its folder and on loopback" },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void what_is_likely_a_slip_gets_a_warning(void **state)
{
    (void)state;
    const struct spec_case cases[] = {
        { SSH "nodeConf: {Gres: gpu:2}\n",
          "6:18 unknown-gres?: no job can ask for \"gpu\", as it is not in GresTypes | in "
          "slurmConf, set GresTypes: gpu" },
        { SSH "plan: {gpus: 2}\nnodeConf: {Gres: \"gpu:a100:2,nic:1\"}\n",
          "7:18 unknown-gres?: no job can ask for \"nic\", as it is not in GresTypes | in "
          "slurmConf, set GresTypes: gpu,nic" },
        { SSH "plan: {gpus: 2}\nslurmConf: {GresTypes: nic}\n",
          "6:8 unknown-gres?: no job can ask for \"gpu\", as it is not in GresTypes | in "
          "slurmConf, set GresTypes: nic,gpu" },
        { SSH "nodeConf: {Gres: \"gpu:2,nic\"}\nslurmConf: {GresTypes: [gpu, nic]}\n", "" },
        { SSH "plan: {gpuType: h100}\n",
          "6:8 unused-gpu-type?: gpuType does nothing without gpus | say how many each node has, "
          "as in gpus: 8" },
        { SSH "plan: {gpuType: h100, gpus: 0}\n", "" },
        { SSH "files: {gres.conf: conf/gres.conf}\n",
          "6:20 path-as-text?: gres.conf would hold only the text \"conf/gres.conf\" | for a file "
          "in this repository, write {file: conf/gres.conf}" },
        { SSH "files: {a.sh: a.sh}\n",
          "6:15 path-as-text?: a.sh would hold only the text \"a.sh\" | for a file in this "
          "repository, write {file: a.sh}" },
        { SSH "files: {gres.conf: File=/dev/null, cgroup.conf: \"/dev/null\\n\", a: b}\n", "" },
        { SSH "slurmVersion: 24.10\n",
          "6:15 unknown-release?: Slurm has no release 24.10 | `sinfo --version` names yours; the "
          "releases are 22.05, 23.02, 23.11, 24.05, 24.11, 25.05, 25.11, 26.05" },
        { SSH "slurmVersion: 23.02.7\n", "" },
    };
    assert_reports(cases, COUNT_OF(cases));
}

static void each_release_has_its_own_rules(void **state)
{
    (void)state;
    static const struct {
        const char *lines, *accepted_by, *refused_by, *report;
    } cases[] = {
        { "slurmConf: {MaxNodeCount: 65537}", "24.05", "24.11", "MaxNodeCount is above 65536" },
        { "partitions: {a: {nodes: ALL, QOS: q}}", "25.05", "25.11", "QOS=q needs slurmdbd" },
        { "partitions: {a: {nodes: ALL, AllowQos: q}}", "25.05", "26.05", "AllowQos=q needs" },
        { "partitions: {a: {nodes: ALL, DenyQos: q}}", "25.05", "26.05", "DenyQos=q needs" },
        { "partitions: {a: {nodes: ALL, Exclusive: user}}", "26.05", "25.11", "needs Slurm 26.05" },
        { "slurmConf: {DebugFlags: Thread}", "26.05", "25.11", "Thread needs Slurm 26.05" },
        { "slurmConf: {KilWait: 3}", NULL, "26.05", "unknown-slurm-key: " },
        { "slurmConf: {CacheGroups: 0}", NULL, "26.11", "it is obsolete" },
        { "slurmConf: {'a b': 0}", NULL, "26.11", "unknown-slurm-key: " },
        { "slurmConf: {Novel: \"a\\nProlog=/x\"}", NULL, "26.11", "has a line break" },
        { "slurmConf: {PrologFlags: 'Novel,NoHold,X11'}", NULL, "26.11", "NoHold excludes" },
        { "slurmConf: {PowerAction: a Program=/a}", NULL, "26.05", "needs a Location" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = strf(sandbox.arena, SSH "%s\nslurmVersion: ", cases[i].lines);
        if (cases[i].accepted_by) {
            fixture_spec(strf(sandbox.arena, "%s%s\n", text, cases[i].accepted_by));
        }
        fixture_write("a.yaml", strf(sandbox.arena, "%s%s\n", text, cases[i].refused_by));
        struct loaded loaded = fixture_load("a.yaml");
        assert_contains(fixture_report(&loaded), cases[i].report);
        assert_null(loaded.clusters.items[0].spec);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(syntax_errors_name_their_cause),
        SANDBOXED(hidden_characters_are_refused),
        SANDBOXED(keys_are_checked_against_the_platform),
        SANDBOXED(bad_values_say_what_is_expected),
        SANDBOXED(slurm_keys_are_checked_on_their_line),
        SANDBOXED(nodes_and_partitions_must_agree),
        SANDBOXED(text_cannot_break_out),
        SANDBOXED(keys_and_secrets_are_checked),
        SANDBOXED(cost_is_limited),
        SANDBOXED(a_misspelt_key_is_not_also_missing),
        SANDBOXED(ssh_needs_a_partition_and_a_node),
        SANDBOXED(local_stays_in_its_folder),
        SANDBOXED(each_release_has_its_own_rules),
        SANDBOXED(what_is_likely_a_slip_gets_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
