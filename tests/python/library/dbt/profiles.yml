library:
  target: test
  outputs:
    test:
      type: postgres
      host: localhost
      port: "{{ env_var('PGPORT') | int }}"
      user: library
      password: ""
      dbname: postgres
      schema: marts
      threads: 1
