"""From results to a person acting: the policy, the monitor's state and the alarms' life cycle."""
