# What a site would write to keep the benchmark's cluster with Ansible.
- hosts: all
  tasks:
    - name: Write the prolog, Slurm's files and root's keys
      ansible.builtin.template:
        src: "{{ item | basename }}"
        dest: "{{ item }}"
      loop: "{{ files }}"
      notify: Reconfigure
    - name: Mount the volume
      ansible.posix.mount:
        # Of a bind mount in these hosts' namespaces, the module reports a change on every run.
        src: tmpfs
        path: /var/spool/data
        fstype: tmpfs
        state: mounted
  handlers:
    - name: Reconfigure
      ansible.builtin.command: scontrol reconfigure
      when: inventory_hostname == "ctl"
