#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "core/runtime/time.h"
#include "transport/kubernetes/pods.h"
#include "transport/launch/kubectl.h"

namespace edl {

/// A Kubernetes Job that runs nothing, and owns an `edl` command's pods and their Secret, so that
/// deleting the Job deletes them all. The destructor deletes the Job, and a watcher process does so
/// if this process is killed. If the whole host is lost, `renew` is no longer called, and the Job
/// deletes itself at its deadline.
class PodOwner {
 public:
  static constexpr Seconds lifetime_per_renewal{300};  // How long the Job lives without a renewal.

  /// Makes the Job and the Secret, which holds `connection_info`: the address that the pods connect
  /// to, and the cryptographic keys for those connections. Throws a UserError.
  PodOwner(const Kubectl& kubectl, const KubernetesOptions& options, std::string name,
           std::string image, std::string connection_info);
  ~PodOwner();

  /// The Job's name and uid. The uid changes when the Job is made again.
  [[nodiscard]] const kubernetes::Owner& current() const { return owner_; }

  /// Moves the deadline to `lifetime_per_renewal` from now, or makes the Job and the Secret again
  /// if they are gone. Returns the error, or an empty string on success.
  [[nodiscard]] std::string renew(const std::stop_token& stop);

 private:
  [[nodiscard]] std::string create(const std::stop_token& stop);
  /// kubectl's arguments that delete the Job.
  [[nodiscard]] std::vector<std::string> delete_job_arguments() const;
  void start_watcher();

  const Kubectl& kubectl_;
  const KubernetesOptions& options_;
  std::string image_;
  std::string connection_info_;
  kubernetes::Owner owner_;  // Without a `uid` while the Job or the Secret is missing.
  Seconds created_at_{};

  Descriptor lifeline_;  // A pipe's write end. Closing it makes the watcher delete the Job.
  std::unique_ptr<ChildProcess> watcher_;
};

}  // namespace edl
