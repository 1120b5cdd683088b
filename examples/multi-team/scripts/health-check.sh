#!/bin/sh
# A changed node takes jobs again only after this exits 0 on it.
mountpoint -q /home
