package io.cufaultinj.sparktests;

import java.io.Serializable;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;

/** What a task's CUDA call returned, and where the task ran. */
final class Outcome implements Serializable {
  private static final long serialVersionUID = 1;

  private final int status;
  private final String executor = SparkEnv.get().executorId();
  private final int stage = TaskContext.get().stageId();
  private final int attempt = TaskContext.get().attemptNumber();
  private final long taskId = TaskContext.get().taskAttemptId();

  Outcome(int status) {
    this.status = status;
  }

  int status() {
    return status;
  }

  String executor() {
    return executor;
  }

  int stage() {
    return stage;
  }

  int attempt() {
    return attempt;
  }

  long taskId() {
    return taskId;
  }
}
