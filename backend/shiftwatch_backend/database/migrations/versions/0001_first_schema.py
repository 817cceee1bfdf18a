"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "leases",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_leases")),
    )
    op.create_table(
        "monitors",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("subsystem", sa.Text(), nullable=False),
        sa.Column("instructions", sa.Text(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("version", INTEGER, nullable=False),
        sa.Column("accepted", INTEGER, nullable=False),
        sa.Column("fitted", INTEGER, nullable=False),
        sa.Column("advanced", INTEGER, nullable=False),
        sa.Column("cursor", sa.Text(), nullable=False),
        sa.Column("spark", sa.Text(), nullable=False),
        sa.Column("has_exposure", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_monitors")),
        sa.UniqueConstraint("name", name=op.f("uq_monitors_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "password_guesses",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name_digest", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("made_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_password_guesses")),
    )
    op.create_table(
        "reference_samples",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("n_events", INTEGER, nullable=False),
        sa.Column("n_bytes", INTEGER, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("kinds", sa.Text(), nullable=False),
        sa.Column("in_file", sa.Text(), nullable=False),
        sa.Column("parts", sa.Text(), nullable=False),
        sa.Column("read", sa.Text(), nullable=False),
        sa.Column("features", sa.Text(), nullable=False),
        sa.Column("excluded", sa.Text(), nullable=False),
        sa.Column("health", sa.Text(), nullable=True),
        sa.Column("health_error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_reference_samples")),
        sa.UniqueConstraint("name", name=op.f("uq_reference_samples_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "run_flags",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("run", INTEGER, nullable=False),
        sa.Column("monitor", sa.Text(), nullable=True),
        sa.Column("quality", sa.Text(), nullable=False),
        sa.Column("first", INTEGER, nullable=True),
        sa.Column("last", INTEGER, nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("withdrawn_by", sa.Text(), nullable=True),
        sa.Column("withdrawn_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_run_flags")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("run_flags", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_run_flags_run"), ["run"], unique=False)

    op.create_table(
        "tokens",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column(
            "role",
            sa.Enum(
                "UPLOADER",
                "VIEWER",
                "SHIFTER",
                "EXPERT",
                "ADMINISTRATOR",
                name="role",
                native_enum=False,
                length=20,
            ),
            nullable=False,
        ),
        sa.Column("monitors", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("used_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tokens")),
        sa.UniqueConstraint("digest", name=op.f("uq_tokens_digest")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "users",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column(
            "role",
            sa.Enum(
                "UPLOADER",
                "VIEWER",
                "SHIFTER",
                "EXPERT",
                "ADMINISTRATOR",
                name="role",
                native_enum=False,
                length=20,
            ),
            nullable=False,
        ),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("identity", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("signed_in_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_users")),
        sa.UniqueConstraint("identity", name=op.f("uq_users_identity")),
        sa.UniqueConstraint("name", name=op.f("uq_users_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "webhooks",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("format", sa.Text(), nullable=False),
        sa.Column("monitors", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("busy_until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("refreshed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_success_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_webhooks")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_seen", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_workers")),
    )
    op.create_table(
        "alarms",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("monitor_id", INTEGER, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("findings", sa.Text(), nullable=False),
        sa.Column("z", sa.Double(), nullable=True),
        sa.Column("batches", INTEGER, nullable=False),
        sa.Column("batch_id", INTEGER, nullable=True),
        sa.Column("first_batch_id", INTEGER, nullable=True),
        sa.Column("last_batch_id", INTEGER, nullable=True),
        sa.Column("search_id", INTEGER, nullable=True),
        sa.Column("run", INTEGER, nullable=True),
        sa.Column("leader_id", INTEGER, nullable=True),
        sa.Column("raised_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("remind_from", sa.DateTime(timezone=True), nullable=False),
        sa.Column("recovered_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("acknowledged_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("acknowledged_by", sa.Text(), nullable=True),
        sa.Column("shelved_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("shelved_reason", sa.Text(), nullable=True),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["monitor_id"], ["monitors.id"], name=op.f("fk_alarms_monitor_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alarms")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("alarms", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_alarms_closed_at_monitor_id"), ["closed_at", "monitor_id"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_alarms_leader_id"), ["leader_id"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_alarms_monitor_id_id"), ["monitor_id", "id"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_alarms_raised_at"), ["raised_at"], unique=False)

    op.create_table(
        "deliveries",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("webhook_id", INTEGER, nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("group", INTEGER, nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempts", INTEGER, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("next_attempt_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("response_status", INTEGER, nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["webhook_id"],
            ["webhooks.id"],
            name=op.f("fk_deliveries_webhook_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deliveries")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("deliveries", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_deliveries_status_webhook_id_id"),
            ["status", "webhook_id", "id"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_deliveries_webhook_id_id"), ["webhook_id", "id"], unique=False
        )

    op.create_table(
        "jobs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", INTEGER, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("payload", sa.Text(), nullable=False),
        sa.Column("monitor_id", INTEGER, nullable=True),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("priority", INTEGER, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("waits_for", sa.Text(), nullable=True),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.Column("failures", INTEGER, nullable=False),
        sa.Column("lease_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["monitor_id"], ["monitors.id"], name=op.f("fk_jobs_monitor_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_jobs")),
        sa.UniqueConstraint("key", name=op.f("uq_jobs_key")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("jobs", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_jobs_monitor_id_kind_subject"),
            ["monitor_id", "kind", "subject"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_jobs_status_lane_priority_id"),
            ["status", "lane", "priority", "id"],
            unique=False,
        )
        batch_op.create_index(batch_op.f("ix_jobs_waits_for"), ["waits_for"], unique=False)

    op.create_table(
        "revisions",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("monitor_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("condition", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reference_id", INTEGER, nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("selection", sa.Text(), nullable=True),
        sa.Column("variations", sa.Text(), nullable=False),
        sa.Column("schema", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("model_file", sa.Text(), nullable=True),
        sa.Column("plan", sa.Text(), nullable=True),
        sa.Column("ready", sa.Boolean(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("replay_total", INTEGER, nullable=False),
        sa.Column("replay_error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["monitor_id"],
            ["monitors.id"],
            name=op.f("fk_revisions_monitor_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["reference_id"], ["reference_samples.id"], name=op.f("fk_revisions_reference_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_revisions")),
        sa.UniqueConstraint("monitor_id", "number", name=op.f("uq_revisions_monitor_id_number")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("revisions", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_revisions_reference_id"), ["reference_id"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_revisions_status_monitor_id"), ["status", "monitor_id"], unique=False
        )

    op.create_table(
        "run_comparisons",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("monitor_id", INTEGER, nullable=False),
        sa.Column("run", INTEGER, nullable=False),
        sa.Column("reference_run", INTEGER, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("details", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["monitor_id"],
            ["monitors.id"],
            name=op.f("fk_run_comparisons_monitor_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_run_comparisons")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("run_comparisons", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_run_comparisons_monitor_id"), ["monitor_id"], unique=False
        )

    op.create_table(
        "run_sequences",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("monitor_id", INTEGER, nullable=False),
        sa.Column("run", INTEGER, nullable=False),
        sa.Column("first", INTEGER, nullable=False),
        sa.Column("last", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(
            ["monitor_id"],
            ["monitors.id"],
            name=op.f("fk_run_sequences_monitor_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_run_sequences")),
    )
    with op.batch_alter_table("run_sequences", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_run_sequences_run_monitor_id"), ["run", "monitor_id"], unique=False
        )

    op.create_table(
        "run_tallies",
        sa.Column("monitor_id", INTEGER, nullable=False),
        sa.Column("run", INTEGER, nullable=False),
        sa.Column("batches", INTEGER, nullable=False),
        sa.Column("judged", INTEGER, nullable=False),
        sa.Column("events", INTEGER, nullable=False),
        sa.Column("tests", INTEGER, nullable=False),
        sa.Column("sum_log_p", sa.Double(), nullable=False),
        sa.Column("least_log_p", sa.Double(), nullable=False),
        sa.Column("worst_batch_id", INTEGER, nullable=True),
        sa.Column("worst_finding", sa.Text(), nullable=True),
        sa.Column("first", INTEGER, nullable=True),
        sa.Column("last", INTEGER, nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["monitor_id"],
            ["monitors.id"],
            name=op.f("fk_run_tallies_monitor_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("monitor_id", "run", name=op.f("pk_run_tallies")),
    )
    with op.batch_alter_table("run_tallies", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_run_tallies_run"), ["run"], unique=False)

    op.create_table(
        "search_schedules",
        sa.Column("monitor_id", INTEGER, nullable=False),
        sa.Column("schedule", sa.Text(), nullable=False),
        sa.Column("covered", INTEGER, nullable=False),
        sa.Column("covered_in_run", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["monitor_id"],
            ["monitors.id"],
            name=op.f("fk_search_schedules_monitor_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("monitor_id", name=op.f("pk_search_schedules")),
    )
    op.create_table(
        "searches",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("monitor_id", INTEGER, nullable=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("simulation", sa.Text(), nullable=True),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("scheduled", sa.Boolean(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("p_value", sa.Double(), nullable=True),
        sa.Column("z", sa.Double(), nullable=True),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["monitor_id"], ["monitors.id"], name=op.f("fk_searches_monitor_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_searches")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("searches", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_searches_monitor_id_id"), ["monitor_id", "id"], unique=False
        )

    op.create_table(
        "sign_ins",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("user_id", INTEGER, nullable=True),
        sa.Column("token_id", INTEGER, nullable=True),
        sa.Column("renewed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["token_id"], ["tokens.id"], name=op.f("fk_sign_ins_token_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["user_id"], ["users.id"], name=op.f("fk_sign_ins_user_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_sign_ins")),
    )
    op.create_table(
        "watches",
        sa.Column("monitor_id", INTEGER, nullable=False),
        sa.Column("track", sa.Text(), nullable=False),
        sa.Column("arrivals", sa.Text(), nullable=False),
        sa.Column("usual_gap", sa.Double(), nullable=True),
        sa.Column("heard_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("newest_taken_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("advanced_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("silent", sa.Boolean(), nullable=False),
        sa.Column("stalled", sa.Boolean(), nullable=False),
        sa.Column("pause", sa.Text(), nullable=True),
        sa.Column("paused_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("resumed_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["monitor_id"], ["monitors.id"], name=op.f("fk_watches_monitor_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("monitor_id", name=op.f("pk_watches")),
    )
    op.create_table(
        "alarm_log",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("monitor_id", INTEGER, nullable=False),
        sa.Column("alarm_id", INTEGER, nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("batch_id", INTEGER, nullable=True),
        sa.ForeignKeyConstraint(
            ["alarm_id"], ["alarms.id"], name=op.f("fk_alarm_log_alarm_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["monitor_id"],
            ["monitors.id"],
            name=op.f("fk_alarm_log_monitor_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alarm_log")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("alarm_log", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_alarm_log_alarm_id"), ["alarm_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_alarm_log_at"), ["at"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_alarm_log_monitor_id_id"), ["monitor_id", "id"], unique=False
        )

    op.create_table(
        "batches",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("monitor_id", INTEGER, nullable=False),
        sa.Column("revision_id", INTEGER, nullable=True),
        sa.Column("position", INTEGER, nullable=False),
        sa.Column("identity", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("run", INTEGER, nullable=True),
        sa.Column("sequence", INTEGER, nullable=True),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("condition", sa.Text(), nullable=True),
        sa.Column("exposure", sa.Double(), nullable=True),
        sa.Column("exposure_required", sa.Boolean(), nullable=False),
        sa.Column("taken_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("n_events", INTEGER, nullable=False),
        sa.Column("n_bytes", INTEGER, nullable=False),
        sa.Column("file", sa.Text(), nullable=True),
        sa.Column("table", sa.Text(), nullable=True),
        sa.Column("read", sa.Text(), nullable=False),
        sa.Column("fit_file", sa.Text(), nullable=True),
        sa.Column("worst_z", sa.Double(), nullable=True),
        sa.Column("peak", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(
            ["monitor_id"], ["monitors.id"], name=op.f("fk_batches_monitor_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["revision_id"],
            ["revisions.id"],
            name=op.f("fk_batches_revision_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_batches")),
        sa.UniqueConstraint("monitor_id", "identity", name=op.f("uq_batches_monitor_id_identity")),
        sa.UniqueConstraint("monitor_id", "position", name=op.f("uq_batches_monitor_id_position")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("batches", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_batches_monitor_id_peak_position"),
            ["monitor_id", "peak", "position"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_batches_monitor_id_received_at"),
            ["monitor_id", "received_at"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_batches_monitor_id_run_position"),
            ["monitor_id", "run", "position"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_batches_monitor_id_status_position"),
            ["monitor_id", "status", "position"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_batches_monitor_id_time"), ["monitor_id", "time"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_batches_revision_id"), ["revision_id"], unique=False)
        batch_op.create_index(
            "ix_batches_stored",
            ["id", "n_bytes"],
            unique=False,
            sqlite_where=sa.text("file IS NOT NULL"),
            postgresql_where=sa.text("file IS NOT NULL"),
        )

    op.create_table(
        "nulls",
        sa.Column("revision_id", INTEGER, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("rung", sa.Text(), nullable=False),
        sa.Column("stages", INTEGER, nullable=False),
        sa.Column("toys", INTEGER, nullable=False),
        sa.Column("first_toys", INTEGER, nullable=False),
        sa.Column("all_toys", INTEGER, nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["revision_id"], ["revisions.id"], name=op.f("fk_nulls_revision_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("revision_id", "key", name=op.f("pk_nulls")),
    )
    op.create_table(
        "toys",
        sa.Column("revision_id", INTEGER, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("stage", INTEGER, nullable=False),
        sa.Column("index", INTEGER, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["revision_id"], ["revisions.id"], name=op.f("fk_toys_revision_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("revision_id", "key", "stage", "index", name=op.f("pk_toys")),
    )
    op.create_table(
        "results",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("batch_id", INTEGER, nullable=False),
        sa.Column("revision_id", INTEGER, nullable=True),
        sa.Column("replay", sa.Boolean(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["batch_id"], ["batches.id"], name=op.f("fk_results_batch_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["revision_id"],
            ["revisions.id"],
            name=op.f("fk_results_revision_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_results")),
        sa.UniqueConstraint(
            "batch_id", "revision_id", name=op.f("uq_results_batch_id_revision_id")
        ),
    )
    with op.batch_alter_table("results", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_results_revision_id"), ["revision_id"], unique=False)
