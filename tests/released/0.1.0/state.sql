BEGIN TRANSACTION;
CREATE TABLE announced (
    topic TEXT PRIMARY KEY,
    state TEXT NOT NULL
) STRICT;
INSERT INTO "announced" VALUES('chat dd680b514143b6d1 cluster llama','converged a2c6590d3f0456772bb002e1bc06e8864223a3197b4584c4927213f9403ebcb2');
INSERT INTO "announced" VALUES('chat dd680b514143b6d1 cluster vicuna','waiting c04dde41c3e5ae9132db856a437de586cfa370b608657e86e82ae6950dbb6e59 6ade8fe784f2f27a approval');
CREATE TABLE clusters (
    name TEXT PRIMARY KEY,
    spec TEXT,             -- JSON: the merged spec of the last pass
    spec_digest TEXT,      -- of the spec that was last tried, even if it was refused
    settled TEXT,          -- the digest of the spec that has converged, until another is tried
    status TEXT,           -- JSON: what that pass saw
    failures TEXT,         -- JSON: the error of each piece of work that has failed for that spec
    revision TEXT,         -- the last that was attempted
    applied_revision TEXT, -- the last that converged
    policy TEXT,           -- JSON: approval, jobs and replace as they last converged
    remembered TEXT        -- JSON: what was written to the provider and cannot be read back
) STRICT;
INSERT INTO "clusters" VALUES('alpaca','{"apiVersion":"sconverge/v1","kind":"Cluster","name":"alpaca","provider":{"type":"tir","project":1234,"region":"Delhi","endpoint":"@ENDPOINT@","token":{"sealed":"v1/93d5f2b8294403e5/alpaca/provider.token/bOy5vIH3cZogbzh_VkOMXFej6CMEW7Xd4sz55k_g60cz-kMB3twpyAXDS-Xk6X8de51SPX5MOg5M_vgiP3q8YvNZu-ypTT8IckJMrGJ7hLFqHzDoOWfxntEOUF9piQR76X_AUPBiwGum28rI70ads-lawgjvbcs8-fynBibKVo7pM1254DM/82ed4783"},"securityGroups":["office"]},"workers":4,"plan":{"name":"GDC.8xH10080-208.2000GB_SXM_v1"},"image":{"name":"Ubuntu Slurm","version":"v2-slurm25.11-ubuntu24.04"},"volumes":{"checkpoints":{"type":"pfs","mount":"/sconverge-test-pfs"}},"sshKeys":{"ops":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d"}}','ac82ee3c8ebbc32ec8acc5637075f397d7dda1207850b08567d601ea3d25e3b0',NULL,'{"plan":{"name":"alpaca","provider":"tir","steps":[{"op":"scale","change":"add","target":"workers","summary":"2 -> 4 workers","before":"2","after":"4","impact":"none","drains":false,"note":null,"nodes":[],"jobs":null,"hold":{"reason":"manual","detail":"the outcome of \"scale workers: 2 -> 4 workers\" is unknown, so nothing like it is sent until the cluster shows it. If it never does, check what became of it, then run `sconverge resolve`"},"failure":null}],"errors":[],"notes":[],"digest":null,"cost":{"before":3990.4000000000001,"after":7980.8000000000002,"currency":"INR"},"stalled":false,"unsettled":false,"pausedBy":null,"access":null,"time":1798224862},"labels":{},"exists":true,"nodes":[]}','{}','e1ce765d05e593b676a91480412433e374c7e306','ae2c75686425bb7f25e837dca9b444e2c877b007','{"approval":"destructive","jobs":"wait","replace":false}','{"identity":"id 102 in project 1234, Delhi","conf":"","sizes":{"workers":2},"items":[{"kind":"plan","id":"plan","label":"plan","value":"GDC.8xH10080-208.2000GB_SXM_v1, hourly","shown":"GDC.8xH10080-208.2000GB_SXM_v1, hourly"},{"kind":"image","id":"image","label":"workers","value":"Ubuntu Slurm v2-slurm25.11-ubuntu24.04","shown":"Ubuntu Slurm v2-slurm25.11-ubuntu24.04"},{"kind":"keys","id":"keys","label":"root","value":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d","shown":"sconverge-8cf73bd9a145 (8cf73bd9)"},{"kind":"volume","id":"/sconverge-test-pfs","label":"checkpoints","value":"pfs checkpoints at /sconverge-test-pfs","shown":"pfs checkpoints at /sconverge-test-pfs"},{"kind":"network","id":"security group office","label":"office","value":"office","shown":"security group"}],"unknown":[],"absent":false}');
INSERT INTO "clusters" VALUES('vicuna','{"apiVersion":"sconverge/v1","kind":"Cluster","name":"vicuna","provider":{"type":"tir","project":1234,"region":"Delhi","endpoint":"@ENDPOINT@","token":{"sealed":"v1/93d5f2b8294403e5/vicuna/provider.token/R6mh4Gg97zDonPi1gw3CNKMVD9SmictltuSDs4XRZAmxyry3lgzsnAJCPTTPlPERKsWT0YRrnFmOAQ9eeAjaTpI5tgGV7_ak34M4ScW3ii-YyUfD02hx6Tvp_S89bDCGQds8zWv7zizQ7r31TwgNQaw2kWOzP_vC8FI5vHTCCc7lH5akpTU/4fad6063"},"securityGroups":["office"]},"workers":2,"plan":{"name":"GDC.8xH10080-208.2000GB_SXM_v1"},"image":{"name":"Ubuntu Slurm","version":"v3-slurm25.11-ubuntu24.04"},"volumes":{"checkpoints":{"type":"pfs","mount":"/sconverge-test-pfs"}},"sshKeys":{"ops":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d"}}','c04dde41c3e5ae9132db856a437de586cfa370b608657e86e82ae6950dbb6e59',NULL,'{"plan":{"name":"vicuna","provider":"tir","steps":[{"op":"image-update","change":"change","target":"workers","summary":"Ubuntu Slurm v2-slurm25.11-ubuntu24.04 -> Ubuntu Slurm v3-slurm25.11-ubuntu24.04","before":"Ubuntu Slurm v2-slurm25.11-ubuntu24.04","after":"Ubuntu Slurm v3-slurm25.11-ubuntu24.04","impact":"jobs","drains":true,"note":"restarts every worker; drains first","nodes":[],"jobs":null,"hold":{"reason":"paused","detail":"paused by ops@desk: a deadline"},"failure":null}],"errors":[],"notes":[],"digest":null,"cost":{"before":3990.4000000000001,"after":3990.4000000000001,"currency":"INR"},"stalled":false,"unsettled":false,"pausedBy":"pause","access":null,"time":1798224862},"labels":{},"exists":true,"nodes":[]}','{}','e1ce765d05e593b676a91480412433e374c7e306','ae2c75686425bb7f25e837dca9b444e2c877b007','{"approval":"destructive","jobs":"wait","replace":false}','{"identity":"id 103 in project 1234, Delhi","conf":"","sizes":{"workers":2},"items":[{"kind":"plan","id":"plan","label":"plan","value":"GDC.8xH10080-208.2000GB_SXM_v1, hourly","shown":"GDC.8xH10080-208.2000GB_SXM_v1, hourly"},{"kind":"image","id":"image","label":"workers","value":"Ubuntu Slurm v2-slurm25.11-ubuntu24.04","shown":"Ubuntu Slurm v2-slurm25.11-ubuntu24.04"},{"kind":"keys","id":"keys","label":"root","value":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d","shown":"sconverge-8cf73bd9a145 (8cf73bd9)"},{"kind":"volume","id":"/sconverge-test-pfs","label":"checkpoints","value":"pfs checkpoints at /sconverge-test-pfs","shown":"pfs checkpoints at /sconverge-test-pfs"},{"kind":"network","id":"security group office","label":"office","value":"office","shown":"security group"}],"unknown":[],"absent":false}');
INSERT INTO "clusters" VALUES('llama','{"apiVersion":"sconverge/v1","kind":"Cluster","name":"llama","labels":{"team":"a"},"provider":{"type":"tir","project":1234,"region":"Delhi","endpoint":"@ENDPOINT@","token":{"sealed":"v1/93d5f2b8294403e5/llama/provider.token/vt7Z3Zyv00HKw5OTP_BBCG-7RU2XCnL2vu06ZUC7NQ63gONSC_vutpc43F0PkDxXWbGYVBTxTtGKNtFUSxeWq9L1ZWSu1reXTbSzATejTr8vrfqu7fpUSlv3SRTSt7hwajeRaPOU2B81dO9plSuBv6mEZ6pOild6BuyaRnfu_yzCTkVvfg/518b2544"},"securityGroups":["office"]},"workers":2,"plan":{"name":"GDC.8xH10080-208.2000GB_SXM_v1"},"image":{"name":"Ubuntu Slurm","version":"v2-slurm25.11-ubuntu24.04"},"volumes":{"checkpoints":{"type":"pfs","mount":"/sconverge-test-pfs"},"homes":{"type":"sfs","mount":"/homes"}},"sshKeys":{"ops":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d"},"users":{"trainer":{"sshKeys":{"laptop":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d"}}},"partitions":{"short":{"Nodes":"ALL","MaxTime":"1:00:00"}},"slurmConf":{"KillWait":"61"},"scripts":{"prolog":"#!/bin/sh\nexit 0\n"},"policy":{"approval":"none","selfHeal":false}}','a2c6590d3f0456772bb002e1bc06e8864223a3197b4584c4927213f9403ebcb2','a2c6590d3f0456772bb002e1bc06e8864223a3197b4584c4927213f9403ebcb2','{"plan":{"name":"llama","provider":"tir","steps":[],"errors":[],"notes":[],"digest":null,"cost":{"before":3990.4000000000001,"after":3990.4000000000001,"currency":"INR"},"stalled":false,"unsettled":false,"pausedBy":"policy.selfHeal","access":null,"time":1798224862},"labels":{"team":"a"},"exists":true,"nodes":[]}','{}','e1ce765d05e593b676a91480412433e374c7e306','e1ce765d05e593b676a91480412433e374c7e306','{"approval":"none","jobs":"wait","replace":false}','{"identity":"id 104 in project 1234, Delhi","conf":"KillWait=61\n\nPartitionName=short Nodes=ALL MaxTime=1:00:00\n","sizes":{"workers":2},"items":[{"kind":"plan","id":"plan","label":"plan","value":"GDC.8xH10080-208.2000GB_SXM_v1, hourly","shown":"GDC.8xH10080-208.2000GB_SXM_v1, hourly"},{"kind":"image","id":"image","label":"workers","value":"Ubuntu Slurm v2-slurm25.11-ubuntu24.04","shown":"Ubuntu Slurm v2-slurm25.11-ubuntu24.04"},{"kind":"keys","id":"keys","label":"root","value":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d","shown":"sconverge-8cf73bd9a145 (8cf73bd9)"},{"kind":"volume","id":"/sconverge-test-pfs","label":"checkpoints","value":"pfs checkpoints at /sconverge-test-pfs","shown":"pfs checkpoints at /sconverge-test-pfs"},{"kind":"volume","id":"/homes","label":"homes","value":"sfs homes at /homes","shown":"sfs homes at /homes"},{"kind":"network","id":"security group office","label":"office","value":"office","shown":"security group"},{"kind":"file","id":"scripts.prolog","label":"scripts.prolog","value":"#!/bin/sh\nexit 0\n","shown":"306c6ca7"},{"kind":"user","id":"trainer","label":"trainer","value":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d","shown":"keys: laptop (8cf73bd9)"}],"unknown":[],"absent":false}');
INSERT INTO "clusters" VALUES('lab','{"apiVersion":"sconverge/v1","kind":"Cluster","name":"lab","provider":{"type":"local"},"workers":2,"plan":{"cpus":4,"memory":"4G"},"image":{"version":"v2"},"volumes":{"scratch":{"type":"tmpfs","mount":"/sconverge-test-scratch"}},"sshKeys":{"ops":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d"},"partitions":{"main":{"Nodes":"ALL","Default":"YES"}},"slurmConf":{"SchedulerParameters":"batch_sched_delay=0,sched_interval=1"},"files":{"note.txt":"ours\n"}}','b1cd18bb018542cd9496a57ca4b31bbd89e57bd3a55dbb6e4c190c88c1d32433',NULL,'{"plan":{"name":"lab","provider":"local","steps":[{"op":"image-update","change":"change","target":"workers-[0-1]","summary":"v1 -> v2, 1 node at a time","before":"v1","after":"v2","impact":"jobs","drains":true,"note":"drains first","nodes":["workers-0","workers-1"],"jobs":[{"id":"1","user":"root","name":"train","state":"RUNNING","reason":"None","nodes":["workers-0","workers-1"],"gpus":0,"elapsedSeconds":1,"limitSeconds":null,"endTime":null}],"hold":{"reason":"jobs","detail":"waits for 1 job"},"failure":null}],"errors":[],"notes":[],"digest":null,"cost":null,"stalled":false,"unsettled":false,"pausedBy":null,"access":"ssh -p 25694 -o UserKnownHostsFile=/home/ops/state/local/lab/known_hosts root@127.0.0.1","time":1798224867},"labels":{},"exists":true,"nodes":[{"name":"workers-0","state":"MIXED+DRAIN","reason":"sconverge: image-update","image":"v1"},{"name":"workers-1","state":"MIXED+DRAIN","reason":"sconverge: image-update","image":"v1"}]}','{}',NULL,NULL,'{"approval":"destructive","jobs":"wait","replace":false}',NULL);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    cluster TEXT NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER,
    actor TEXT NOT NULL,
    revision TEXT,
    author TEXT,
    ops TEXT NOT NULL,
    summary TEXT NOT NULL,
    result TEXT NOT NULL,
    detail TEXT,
    operation TEXT -- JSON: what polling needs; NULL once the outcome is known
) STRICT;
INSERT INTO "events" VALUES(1,'alpaca',1798224861,1798224861,'ops@desk','ae2c75686425bb7f25e837dca9b444e2c877b007','Test <test@example.org>','create','create alpaca: 2 workers','done',NULL,NULL);
INSERT INTO "events" VALUES(2,'vicuna',1798224861,1798224861,'ops@desk','ae2c75686425bb7f25e837dca9b444e2c877b007','Test <test@example.org>','create','create vicuna: 2 workers','done',NULL,NULL);
INSERT INTO "events" VALUES(3,'llama',1798224861,1798224861,'ops@desk',NULL,NULL,'approve','approve db11d7f53ced461e: create llama: 2 workers, 1 partition','done',NULL,NULL);
INSERT INTO "events" VALUES(4,'llama',1798224861,1798224861,'ops@desk','ae2c75686425bb7f25e837dca9b444e2c877b007','Test <test@example.org>','create','create llama: 2 workers, 1 partition','done',NULL,NULL);
INSERT INTO "events" VALUES(5,'llama',1798224861,1798224861,'ops@desk','ae2c75686425bb7f25e837dca9b444e2c877b007',NULL,'resolve','resolve: partition short: Nodes=ALL MaxTime=1:00:00; reconfigure KillWait: unset -> 61; reconfigure scripts.prolog: 306c6ca7; user trainer: keys: laptop (8cf73bd9)','done',NULL,NULL);
INSERT INTO "events" VALUES(6,'alpaca',1798224862,NULL,'ops@desk','e1ce765d05e593b676a91480412433e374c7e306','Test <test@example.org>','scale','scale workers: 2 -> 4 workers','unknown','no answer from 127.0.0.1: Server returned nothing (no headers, no data)','{"action":"apply","id":"cbce4010d8ec129a","nodes":[],"handle":null,"goals":["f3a9eaf687562741516aeaeed3799f47"],"once":true,"exclusive":true,"addon":false,"target":"{\"identity\":\"id 102 in project 1234, Delhi\",\"conf\":\"\",\"sizes\":{\"workers\":4},\"items\":[{\"kind\":\"plan\",\"id\":\"plan\",\"label\":\"plan\",\"value\":\"GDC.8xH10080-208.2000GB_SXM_v1, hourly\",\"shown\":\"GDC.8xH10080-208.2000GB_SXM_v1, hourly\"},{\"kind\":\"image\",\"id\":\"image\",\"label\":\"workers\",\"value\":\"Ubuntu Slurm v2-slurm25.11-ubuntu24.04\",\"shown\":\"Ubuntu Slurm v2-slurm25.11-ubuntu24.04\"},{\"kind\":\"keys\",\"id\":\"keys\",\"label\":\"root\",\"value\":\"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d\",\"shown\":\"sconverge-8cf73bd9a145 (8cf73bd9)\"},{\"kind\":\"volume\",\"id\":\"/sconverge-test-pfs\",\"label\":\"checkpoints\",\"value\":\"pfs checkpoints at /sconverge-test-pfs\",\"shown\":\"pfs checkpoints at /sconverge-test-pfs\"},{\"kind\":\"network\",\"id\":\"security group office\",\"label\":\"office\",\"value\":\"office\",\"shown\":\"security group\"}],\"unknown\":[],\"absent\":false}","awaited":["workers"],"expected":"{\"identity\":\"id 102 in project 1234, Delhi\",\"conf\":\"\",\"sizes\":{\"workers\":4},\"items\":[{\"kind\":\"plan\",\"id\":\"plan\",\"label\":\"plan\",\"value\":\"GDC.8xH10080-208.2000GB_SXM_v1, hourly\",\"shown\":\"GDC.8xH10080-208.2000GB_SXM_v1, hourly\"},{\"kind\":\"image\",\"id\":\"image\",\"label\":\"workers\",\"value\":\"Ubuntu Slurm v2-slurm25.11-ubuntu24.04\",\"shown\":\"Ubuntu Slurm v2-slurm25.11-ubuntu24.04\"},{\"kind\":\"keys\",\"id\":\"keys\",\"label\":\"root\",\"value\":\"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d\",\"shown\":\"sconverge-8cf73bd9a145 (8cf73bd9)\"},{\"kind\":\"volume\",\"id\":\"/sconverge-test-pfs\",\"label\":\"checkpoints\",\"value\":\"pfs checkpoints at /sconverge-test-pfs\",\"shown\":\"pfs checkpoints at /sconverge-test-pfs\"},{\"kind\":\"network\",\"id\":\"security group office\",\"label\":\"office\",\"value\":\"office\",\"shown\":\"security group\"}],\"unknown\":[],\"absent\":false}","accepted":0}');
INSERT INTO "events" VALUES(7,'vicuna',1798224862,1798224862,'ops@desk',NULL,NULL,'pause','pause: a deadline','done',NULL,NULL);
INSERT INTO "events" VALUES(8,'vicuna',1798224862,1798224862,'ops@desk',NULL,NULL,'approve','approve 6ade8fe784f2f27a: image-update workers: Ubuntu Slurm v2-slurm25.11-ubuntu24.04 -> Ubuntu Slurm v3-slurm25.11-ubuntu24.04','done',NULL,NULL);
INSERT INTO "events" VALUES(9,'lab',1798224863,1798224863,'ops@desk',NULL,NULL,'create','create lab: 2 workers (workers-[0-1]), 1 partition','done',NULL,NULL);
INSERT INTO "events" VALUES(10,'lab',1798224863,1798224863,'ops@desk',NULL,NULL,'create','provision workers-[0-1]','done',NULL,NULL);
INSERT INTO "events" VALUES(11,'lab',1798224863,1798224863,'ops@desk',NULL,NULL,'create','prepare workers-[0-1]','done',NULL,NULL);
INSERT INTO "events" VALUES(12,'lab',1798224863,1798224863,'ops@desk',NULL,NULL,'create','start Slurm','done',NULL,NULL);
INSERT INTO "events" VALUES(13,'lab',1798224863,1798224863,'ops@desk',NULL,NULL,'mount','mount scratch: tmpfs at /sconverge-test-scratch, on login','done',NULL,NULL);
INSERT INTO "events" VALUES(14,'lab',1798224864,1798224864,'ops@desk',NULL,NULL,'ssh-keys','ssh-keys login: ops (...MnWo7d)','done',NULL,NULL);
INSERT INTO "events" VALUES(15,'lab',1798224866,1798224867,'ops@desk',NULL,NULL,'drain','drain workers-[0-1]: image-update','done',NULL,NULL);
CREATE TABLE origins (
    key TEXT PRIMARY KEY,
    repository TEXT,
    branch TEXT,
    revision TEXT,
    author TEXT,
    subject TEXT,
    errors TEXT,  -- of that commit's specs
    strays TEXT,  -- those of them that are in no cluster's files
    problem TEXT, -- why the last fetch failed
    refused TEXT  -- the commit that it did not trust
) STRICT;
INSERT INTO "origins" VALUES('c031e6f390d0d96f','file:///nonexistent/clusters.git','main','e1ce765d05e593b676a91480412433e374c7e306','Test <test@example.org>','Change',NULL,NULL,NULL,NULL);
CREATE TABLE pauses (
    cluster TEXT PRIMARY KEY, -- '*' is all of them
    reason TEXT NOT NULL,
    actor TEXT NOT NULL,
    since INTEGER NOT NULL
) STRICT;
INSERT INTO "pauses" VALUES('vicuna','a deadline','ops@desk',1798224862);
CREATE TABLE requests (
    digest TEXT PRIMARY KEY,
    cluster TEXT NOT NULL,
    claims TEXT NOT NULL,
    titles TEXT NOT NULL,
    approved INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO "requests" VALUES('6ade8fe784f2f27a','vicuna','ad9ad09859eec7f5069106d7165a2fb1 blind 
ad9ad09859eec7f5069106d7165a2fb1 jobs ','image-update workers: Ubuntu Slurm v2-slurm25.11-ubuntu24.04 -> Ubuntu Slurm v3-slurm25.11-ubuntu24.04',1);
CREATE TABLE waits (
    cluster TEXT NOT NULL,
    thing TEXT NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (cluster, thing)
) STRICT;
INSERT INTO "waits" VALUES('lab','node workers-0',1798224867);
INSERT INTO "waits" VALUES('lab','node workers-1',1798224867);
CREATE TABLE wanted (
    name TEXT NOT NULL,
    origin TEXT NOT NULL,
    file TEXT,
    labels TEXT NOT NULL, -- JSON
    digest TEXT,          -- of the last good spec; NULL if none is to be converged
    revision TEXT,        -- the last commit that had it
    author TEXT,
    problem TEXT,         -- why that is not the newest commit
    orphaned INTEGER NOT NULL DEFAULT 0, -- the newest commit has no spec for it
    spec TEXT,            -- JSON
    PRIMARY KEY (name, origin)
) STRICT;
INSERT INTO "wanted" VALUES('alpaca','c031e6f390d0d96f','specs/alpaca.yaml','{}','ac82ee3c8ebbc32ec8acc5637075f397d7dda1207850b08567d601ea3d25e3b0','e1ce765d05e593b676a91480412433e374c7e306','Test <test@example.org>',NULL,0,'{"apiVersion":"sconverge/v1","kind":"Cluster","name":"alpaca","provider":{"type":"tir","project":1234,"region":"Delhi","endpoint":"@ENDPOINT@","token":{"sealed":"v1/93d5f2b8294403e5/alpaca/provider.token/bOy5vIH3cZogbzh_VkOMXFej6CMEW7Xd4sz55k_g60cz-kMB3twpyAXDS-Xk6X8de51SPX5MOg5M_vgiP3q8YvNZu-ypTT8IckJMrGJ7hLFqHzDoOWfxntEOUF9piQR76X_AUPBiwGum28rI70ads-lawgjvbcs8-fynBibKVo7pM1254DM/82ed4783"},"securityGroups":["office"]},"workers":4,"plan":{"name":"GDC.8xH10080-208.2000GB_SXM_v1"},"image":{"name":"Ubuntu Slurm","version":"v2-slurm25.11-ubuntu24.04"},"volumes":{"checkpoints":{"type":"pfs","mount":"/sconverge-test-pfs"}},"sshKeys":{"ops":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d"}}');
INSERT INTO "wanted" VALUES('llama','c031e6f390d0d96f','specs/llama.yaml','{"team":"a"}','a2c6590d3f0456772bb002e1bc06e8864223a3197b4584c4927213f9403ebcb2','e1ce765d05e593b676a91480412433e374c7e306','Test <test@example.org>',NULL,0,'{"apiVersion":"sconverge/v1","kind":"Cluster","name":"llama","labels":{"team":"a"},"provider":{"type":"tir","project":1234,"region":"Delhi","endpoint":"@ENDPOINT@","token":{"sealed":"v1/93d5f2b8294403e5/llama/provider.token/vt7Z3Zyv00HKw5OTP_BBCG-7RU2XCnL2vu06ZUC7NQ63gONSC_vutpc43F0PkDxXWbGYVBTxTtGKNtFUSxeWq9L1ZWSu1reXTbSzATejTr8vrfqu7fpUSlv3SRTSt7hwajeRaPOU2B81dO9plSuBv6mEZ6pOild6BuyaRnfu_yzCTkVvfg/518b2544"},"securityGroups":["office"]},"workers":2,"plan":{"name":"GDC.8xH10080-208.2000GB_SXM_v1"},"image":{"name":"Ubuntu Slurm","version":"v2-slurm25.11-ubuntu24.04"},"volumes":{"checkpoints":{"type":"pfs","mount":"/sconverge-test-pfs"},"homes":{"type":"sfs","mount":"/homes"}},"sshKeys":{"ops":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d"},"users":{"trainer":{"sshKeys":{"laptop":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d"}}},"partitions":{"short":{"Nodes":"ALL","MaxTime":"1:00:00"}},"slurmConf":{"KillWait":"61"},"scripts":{"prolog":"#!/bin/sh\nexit 0\n"},"policy":{"approval":"none","selfHeal":false}}');
INSERT INTO "wanted" VALUES('vicuna','c031e6f390d0d96f','specs/vicuna.yaml','{}','c04dde41c3e5ae9132db856a437de586cfa370b608657e86e82ae6950dbb6e59','e1ce765d05e593b676a91480412433e374c7e306','Test <test@example.org>',NULL,0,'{"apiVersion":"sconverge/v1","kind":"Cluster","name":"vicuna","provider":{"type":"tir","project":1234,"region":"Delhi","endpoint":"@ENDPOINT@","token":{"sealed":"v1/93d5f2b8294403e5/vicuna/provider.token/R6mh4Gg97zDonPi1gw3CNKMVD9SmictltuSDs4XRZAmxyry3lgzsnAJCPTTPlPERKsWT0YRrnFmOAQ9eeAjaTpI5tgGV7_ak34M4ScW3ii-YyUfD02hx6Tvp_S89bDCGQds8zWv7zizQ7r31TwgNQaw2kWOzP_vC8FI5vHTCCc7lH5akpTU/4fad6063"},"securityGroups":["office"]},"workers":2,"plan":{"name":"GDC.8xH10080-208.2000GB_SXM_v1"},"image":{"name":"Ubuntu Slurm","version":"v3-slurm25.11-ubuntu24.04"},"volumes":{"checkpoints":{"type":"pfs","mount":"/sconverge-test-pfs"}},"sshKeys":{"ops":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKQsS6pkUSihy78aS+UQu6SaZ6Ji7fKx74mkvfMnWo7d"}}');
CREATE INDEX events_by_cluster ON events (cluster, id);
CREATE INDEX events_open ON events (cluster) WHERE operation IS NOT NULL;
COMMIT;
PRAGMA user_version = 1;
