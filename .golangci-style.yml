# Line length and complexity. "make lint" runs this after .golangci.yml.
version: "2"

run:
  build-tags: [e2e, full, bench, rebuild, upgrade]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: none
  enable: [gocognit, lll]
  settings:
    gocognit:
      min-complexity: 30
    lll:
      line-length: 120
      tab-width: 4
  exclusions:
    warn-unused: true
    rules:
      # A marker for controller-gen cannot be wrapped.
      - linters: [lll]
        source: '^\s*// \+kubebuilder:'
    # These files are older than the rule. When you work on one, mend it and take it off the list. Add none.
    paths:
      - ^hack/image/(davit|tools)\.go$
      - ^hack/image/write/(main)\.go$
      - ^internal/backup/retention/(restic_test|retention|retention_test)\.go$
      - ^internal/backup/timetable/(timetable_test)\.go$
      - ^internal/base/access/(access|review)\.go$
      - ^internal/base/config/(config_test|live|parse|report|settings)\.go$
      - ^internal/base/config/(syntax|watch|watch_test)\.go$
      - ^internal/base/crds/(crds|crds_test)\.go$
      - ^internal/base/failure/(failure)\.go$
      - ^internal/base/logging/(logging)\.go$
      - ^internal/base/manifest/(manifest|manifest_test|node|syntax)\.go$
      - ^internal/base/object/(object)\.go$
      - ^internal/base/redact/(bulk_test|forms|index|redact_test)\.go$
      - ^internal/base/remote/(spdy)\.go$
      - ^internal/base/transport/(transport)\.go$
      - ^internal/cli/(cli_test|doctor_test|root)\.go$
      - ^internal/cli/blueprints/(validate)\.go$
      - ^internal/cli/connect/(connect|operator)\.go$
      - ^internal/cli/console/(console|console_test|text)\.go$
      - ^internal/cli/diagnostics/(agent|collect|collect_output)\.go$
      - ^internal/cli/doctor/(operator)\.go$
      - ^internal/cli/embedded/(files)\.go$
      - ^internal/cli/follow/(display|follow|footer|log)\.go$
      - ^internal/cli/kanctl/(actionset|kanctl|kanctl_test|profile|store|targets)\.go$
      - ^internal/cli/kanctl/(validate)\.go$
      - ^internal/cli/operator/(config|operator)\.go$
      - ^internal/cli/request/(move|resolve_test)\.go$
      - ^internal/cli/session/(complete|session)\.go$
      - ^internal/diagnostics/agent/(agent_test|periscope|run|settings|store)\.go$
      - ^internal/diagnostics/bundle/(bundle|bundle_test|manifest|output|run|seal)\.go$
      - ^internal/diagnostics/collect/(cluster|collect_test|describe|events|helm|metrics)\.go$
      - ^internal/diagnostics/collect/(network|objects|pods|secrets)\.go$
      - ^internal/diagnostics/node/(collectors|node_test|pods|read|system)\.go$
      - ^internal/diagnostics/report/(report)\.go$
      - ^internal/diagnostics/scrub/(fields|rules|scrub|scrub_test)\.go$
      - ^internal/engine/lint/(defaults|lint|lint_test|objects|options_test|references)\.go$
      - ^internal/engine/lint/(schema|schema_test|scripts|secrets|secrets_test|shape)\.go$
      - ^internal/functions/catalog/(catalog)\.go$
      - ^internal/functions/csi/(create|csi|delete|restore|static)\.go$
      - ^internal/functions/diagnostics/(failure|failure_test|functions|nodes|run)\.go$
      - ^internal/functions/exec/(exec|exec_test)\.go$
      - ^internal/functions/location/(delete)\.go$
      - ^internal/functions/objects/(create|create_test|kubeops|manifest|objects|objects_test)\.go$
      - ^internal/functions/objects/(scale|scale_test|wait|wait_test)\.go$
      - ^internal/functions/rds/(dump|export|login|plan|rds_test|replace)\.go$
      - ^internal/functions/rds/(replace_test|restore|session|settings|snapshot)\.go$
      - ^internal/functions/reference/(commands|diagnostics|objects|rds|reference_test|render)\.go$
      - ^internal/functions/reference/(snapshots|volumes)\.go$
      - ^internal/functions/restic/(backup|claims|inspect|kanister|report|repository)\.go$
      - ^internal/functions/restic/(restic|restic_test|restore|snapshot)\.go$
      - ^internal/functions/task/(kubetask|multicontainer|preparedata)\.go$
      - ^internal/runtime/function/(catalog|decode|decode_test)\.go$
      - ^internal/runtime/param/(credentials|credentials_test|facts|param_test)\.go$
      - ^internal/runtime/param/(profile|reader|recall|secrets)\.go$
      - ^internal/runtime/param/(target)\.go$
      - ^internal/runtime/pod/(claims|equip|follower|freeze)\.go$
      - ^internal/runtime/pod/(logreader_test|runner|runner_test|secrets|spec|spec_test)\.go$
      - ^internal/runtime/pod/(verdict|verdict_test|wait)\.go$
      - ^internal/runtime/render/(refs|render_test)\.go$
      - ^internal/runtime/script/(kando|pipeline|risk|script_test)\.go$
      - ^internal/runtime/stream/(collector|stream|stream_test)\.go$
      - ^internal/runtime/workload/(workload_test)\.go$
      - ^internal/store/kando/(child|codec|file|flags|install|install_test)\.go$
      - ^internal/store/kando/(kando|kando_test|location|progress|pull|push)\.go$
      - ^internal/store/kando/(transfer_test)\.go$
      - ^internal/store/location/(azure|azure_login|errors|errors_test|gcs|get)\.go$
      - ^internal/store/location/(key|local|login|login_export|login_test|oauth)\.go$
      - ^internal/store/location/(part|profile|profile_test|put|put_test|s3)\.go$
      - ^internal/store/location/(s3_login|store|wire)\.go$
      - ^pkg/format/(format_test)\.go$
      - ^pkg/kube/(exec|exec_test|server_test|tail)\.go$
      - ^pkg/output/(output_test)\.go$
      - ^test/bench/cli/(validate_test)\.go$
      - ^test/bench/diagnostics/(collect_test)\.go$
      - ^test/bench/operator/(rows_test|secrets_test)\.go$
      - ^test/bench/schedule/(schedule_test)\.go$
      - ^test/bench/settings/(settings_test)\.go$
      - ^test/bench/store/(transfer_test)\.go$
      - ^test/chaos/(chaos_test|judge_test|plan|turns|witness_test)\.go$
      - ^test/chart/(alerts_test|chart_test)\.go$
      - ^test/e2e/cli/(docs_test|embedded_test|kanctl_test|operate_test|options_test|run_test)\.go$
      - ^test/e2e/cli/(suite_test|webhook_test)\.go$
      - ^test/e2e/config/(proxy_test|reach_test)\.go$
      - ^test/e2e/diagnostics/(agent_test|collect_test|functions_test|main_test|report_test|restart_test)\.go$
      - ^test/e2e/exec/(faults_test|full_test|images_test|postgres_test|secrets_test|spdy_test)\.go$
      - ^test/e2e/exec/(suite_test)\.go$
      - ^test/e2e/objects/(amazon_test|csi_test|defaults_test|driver_test|hook_test|objects_test)\.go$
      - ^test/e2e/objects/(rds_full_test|rds_test|restart_test)\.go$
      - ^test/e2e/operator/(badinput_test|control_test|copies_test|leaks_test|roles_test|run_test)\.go$
      - ^test/e2e/operator/(scale_test|secrets_test|survival_test|sweep_test|templates_test|timer_test)\.go$
      - ^test/e2e/release/(release_test)\.go$
      - ^test/e2e/restic/(compatibility_full_test|faults_full_test|helpers_full_test|main_test)\.go$
      - ^test/e2e/restic/(restart_full_test|script_full_test|targets_full_test)\.go$
      - ^test/e2e/schedule/(postgres_test|ready_test|retention_test|slots_test|suite_test)\.go$
      - ^test/e2e/settings/(race_test|settings_test)\.go$
      - ^test/e2e/store/(contract_test|defaults_test|kando_test|operator_test|postgres_test|remote_test)\.go$
      - ^test/e2e/task/(flood_full_test|flood_test|functions_test|main_test|servers_test|settings_test)\.go$
      - ^test/e2e/task/(task_test)\.go$
      - ^test/harness/e2e/(harness_test|image|log|namespace|network|operator)\.go$
      - ^test/harness/e2e/(race|sets|settings|tools)\.go$
      - ^test/harness/testpg/(testpg)\.go$
      - ^test/harness/teststore/(front|servers|teststore)\.go$
      - ^test/rebuild/(disaster_test|migration_test)\.go$
      - ^test/upgrade/(running_test)\.go$
