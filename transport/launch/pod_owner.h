#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "core/runtime/time.h"
#include "transport/kubernetes/pods.h"
#include "transport/launch/kubectl.h"

namespace edl {

/// The owner of a command's pods and of their Secret: a Job without pods, whose deletion Kubernetes
/// passes on to them. The destructor deletes it. So does a watching process if this one is killed.
/// If the whole host is lost, the Job's deadline is no longer moved, and it deletes itself.
class PodOwner {
 public:
  static constexpr Seconds term{300};

  /// Makes the Job and the Secret, which holds `connection_info`: the links' keys and where to dial
  /// in. Throws a UserError.
  PodOwner(const Kubectl& kubectl, const KubernetesOptions& options, std::string name,
           std::string image, std::string connection_info);
  ~PodOwner();

  [[nodiscard]] const kubernetes::Owner& current() const { return owner_; }

  /// Moves the deadline to `term` from now, or makes the Job and the Secret again if they are gone.
  /// Returns why that failed, or nothing.
  [[nodiscard]] std::string renew(const std::stop_token& stop);

 private:
  [[nodiscard]] std::string create(const std::stop_token& stop);
  /// kubectl's arguments that delete the Job.
  [[nodiscard]] std::vector<std::string> deletion() const;
  void start_watcher();

  const Kubectl& kubectl_;
  const KubernetesOptions& options_;
  std::string image_;
  std::string connection_info_;
  kubernetes::Owner owner_;  // Without a `uid` while the Job or the Secret is missing.
  Seconds created_at_{};

  Descriptor lifeline_;  // The watcher reads from this pipe until this process is gone.
  std::unique_ptr<ChildProcess> watcher_;
};

}  // namespace edl
