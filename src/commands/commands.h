/* Each command takes its own part of argv, from its name on, and returns the exit status. */
#pragma once

int command_analyze(int argc, char **argv);
int command_check(int argc, char **argv);
int command_demo(int argc, char **argv);
int command_log(int argc, char **argv);
int command_query(int argc, char **argv);
int command_replay(int argc, char **argv);
int command_report(int argc, char **argv);
int command_sessions(int argc, char **argv);
int command_top(int argc, char **argv);
int command_watch(int argc, char **argv);
