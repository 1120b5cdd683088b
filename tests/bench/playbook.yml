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
        src: "{{ shared }}"
        path: /var/spool/data
        fstype: none
        opts: bind
        state: mounted
  handlers:
    - name: Reconfigure
      ansible.builtin.command: scontrol reconfigure
      when: inventory_hostname == "ctl"
