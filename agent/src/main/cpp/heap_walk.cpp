#include "heap_walk.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "tool.h"

namespace headroom::heap_walk {
namespace {

constexpr jint kMaxWanted = 32;
// Each costs the JVM about 50 bytes while the walk lasts.
constexpr int32_t kMaxNamed = 1 << 19;

// Classes have negative tags. Of the others, the two low bits tell the kind, and the rest is a number.
enum Tag : jlong { kFound = 0, kWanted = 1, kBehindLink = 2, kEndOfLink = 3 };
constexpr jlong tag_of(Tag kind, jlong number) { return (number + 1) << 2 | kind; }
constexpr int32_t number_of(jlong tag) { return (tag >> 2) - 1; }
// The list of what is asked about is a root, and must not pass for its keeper.
constexpr jlong kQuestion = tag_of(kFound, 1);

struct Class {
  Role role;
  jint referent;  // the index of a weak reference's field
};

// A field of the application's, or a local variable, on the way from a root.
struct Link {
  int32_t previous;
  int32_t owner;  // a class, unless there is a method
  jint field;
  int32_t held;
  jmethodID method;
};

int64_t cpu_nanos;

int64_t now(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

class Walk {
 public:
  Walk(JNIEnv* env, const Request& request) : env_(env), tool_(env), request_(request) {}
  ~Walk() {
    free(classes_);
    free(links_);
  }

  jobjectArray reachable(jobjectArray only) {
    if (!tag_classes()) return nullptr;
    notes_all_ = !only;
    if (only) tag_wanted(only, env_->GetArrayLength(only));
    jlong tag = tag_of(kFound, 0);
    jint count;
    jobject* found;
    if (!run() || gave_up_ || tool_->GetObjectsWithTags(1, &tag, &count, &found, nullptr) != JVMTI_ERROR_NONE) {
      return nullptr;
    }
    return tool_.to_array("java/lang/Object", found, count);
  }

  jobjectArray keeper(jobjectArray wanted) {
    links_ = static_cast<Link*>(calloc(kMaxNamed, sizeof(Link)));
    if (!links_ || !tag_classes()) return nullptr;
    missing_ = wanted_ = std::min(kMaxWanted, env_->GetArrayLength(wanted));
    std::fill_n(link_of_wanted_, wanted_, -1);
    tag_wanted(wanted, wanted_);
    int32_t link = run() ? common_link() : -1;
    return link < 0 ? nullptr : describe(links_[link]);
  }

 private:
  bool tag_classes() {
    jint count = env_->GetArrayLength(request_.classes);
    classes_ = static_cast<Class*>(calloc(count, sizeof(Class)));
    if (!tool_ || !classes_) return false;
    for (jint i = 0; i < count; i++) {
      env_->GetByteArrayRegion(request_.roles, i, 1, reinterpret_cast<jbyte*>(&classes_[i].role));
      // The JVM looks up four tags for each reference, and the fewer there are, the faster.
      if (!links_ && classes_[i].role <= kApplication) continue;
      jclass type = class_at(i);
      tool_->SetTag(type, -1 - i);
      // Reference declares its referent first.
      if (classes_[i].role == kWeak) classes_[i].referent = tool_.first_field_index(type);
      env_->DeleteLocalRef(type);
    }
    return true;
  }

  void tag_wanted(jobjectArray wanted, jint count) {
    tool_->SetTag(wanted, kQuestion);
    for (jint i = 0; i < count; i++) {
      jobject object = env_->GetObjectArrayElement(wanted, i);
      tool_->SetTag(object, tag_of(kWanted, i));
      env_->DeleteLocalRef(object);
    }
  }

  jclass class_at(int32_t index) const {
    return static_cast<jclass>(env_->GetObjectArrayElement(request_.classes, index));
  }

  bool run() {
    jvmtiHeapCallbacks callbacks{};
    callbacks.heap_reference_callback = [](jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo* info,
                                           jlong to_class, jlong from_class, jlong, jlong* to, jlong* from, jint,
                                           void* walk) -> jint {
      return static_cast<Walk*>(walk)->visit({kind, info, from ? *from : 0, from_class, to_class}, *to);
    };
    return tool_->FollowReferences(0, nullptr, nullptr, &callbacks, this) == JVMTI_ERROR_NONE;
  }

  struct Edge {
    jvmtiHeapReferenceKind kind;
    const jvmtiHeapReferenceInfo* info;
    jlong from, from_class, to_class;

    // A static field's referrer is the class itself.
    jlong owner() const { return kind == JVMTI_HEAP_REFERENCE_STATIC_FIELD ? from : from_class; }
    bool is_field() const { return kind == JVMTI_HEAP_REFERENCE_FIELD || kind == JVMTI_HEAP_REFERENCE_STATIC_FIELD; }
  };

  Class class_of(jlong tag) const { return tag < 0 ? classes_[-1 - tag] : Class{kPlain, 0}; }

  // This runs on the JVM's own thread, whose CPU time tells a large heap from a busy machine.
  void look_at_clock() {
    int64_t cpu = now(CLOCK_THREAD_CPUTIME_ID);
    if (edges_ == 1) cpu_at_start_ = cpu;
    cpu_nanos = cpu - cpu_at_start_;
    gave_up_ = cpu_nanos > request_.nanos;
  }

  jint visit(const Edge& edge, jlong& to) {
    if (edges_++ % 4096 == 0) look_at_clock();
    if (gave_up_) return JVMTI_VISIT_ABORT;
    // The agent's own classes are a third of a small program's, and a class is slow to visit.
    Role role = class_of(to).role == kOpaque ? kOpaque : class_of(edge.to_class).role;
    if (role == kLeaf || role == kOpaque || is_ignored(edge, role) || to == kQuestion) return 0;
    if (role == kResource && to == 0 && !notes_all_) return 0;
    if (links_ && to >= 0) {
      name(edge, to);
      if (missing_ == 0) return JVMTI_VISIT_ABORT;
    } else if (role == kResource || role == kManager) {
      to = tag_of(kFound, 0);
    }
    return role == kResource ? 0 : JVMTI_VISIT_OBJECTS;
  }

  // A manager leads only to its parent.
  bool is_ignored(const Edge& edge, Role to) const {
    if (!edge.is_field()) return false;
    Class from = class_of(edge.owner());
    bool of_instance = edge.kind == JVMTI_HEAP_REFERENCE_FIELD;
    return from.role == kOpaque || (of_instance && from.role == kManager && to != kManager) ||
           (of_instance && from.role == kWeak && edge.info->field.index == from.referent);
  }

  bool is_out_of_names() const { return named_ >= kMaxNamed - kMaxWanted; }

  int32_t link_behind(jlong tag) const {
    if (tag <= 0) return -1;
    return (tag & 3) == kWanted ? link_of_wanted_[number_of(tag)] : number_of(tag);
  }

  // Each object is tagged with the last link before it, so collections and DJL's objects pass their holder's on.
  void name(const Edge& edge, jlong& to) {
    bool is_local = edge.kind == JVMTI_HEAP_REFERENCE_STACK_LOCAL;
    bool is_link = edge.to_class < 0 && (is_local || (edge.is_field() && class_of(edge.owner()).role == kApplication));
    int32_t link = link_behind(edge.from);
    Link own{link, static_cast<int32_t>(-1 - edge.owner()), edge.is_field() ? edge.info->field.index : 0,
             static_cast<int32_t>(-1 - edge.to_class), is_local ? edge.info->stack_local.method : nullptr};
    if (link_behind(to) >= 0) {
      // Stacks come first, but a field says more than a local variable that has the same object for a moment.
      if (is_link && !is_local && (to & 3) == kEndOfLink && links_[number_of(to)].method) {
        own.previous = -1;
        links_[number_of(to)] = own;
      }
      return;
    }
    bool is_wanted = (to & 3) == kWanted;
    if (is_out_of_names() && !is_wanted) return;
    if (is_link) {
      link = link_count_++;
      links_[link] = own;
    }
    if (link < 0) return;
    named_++;
    if (is_wanted) {
      link_of_wanted_[number_of(to)] = link;
      missing_--;
    } else {
      to = tag_of(is_link ? kEndOfLink : kBehindLink, link);
    }
  }

  // The link nearest to the wanted objects that most of them lie behind: the list, not a field of each of its items.
  int32_t common_link() const {
    int32_t at[kMaxWanted];
    int32_t* end = std::copy_if(link_of_wanted_, link_of_wanted_ + wanted_, at, [](int32_t link) { return link >= 0; });
    // Once names have run out, paths that do not meet may only have been cut.
    int32_t nearest = at == end || is_out_of_names() ? -1 : at[0];
    // A link's previous one has a lower number, so stepping back from the highest makes the paths meet.
    for (int32_t last; at != end && (last = *std::max_element(at, end)) >= 0;) {
      if (2 * std::count(at, end, last) > end - at) return last;
      std::replace(at, end, last, links_[last].previous);
    }
    return nearest;
  }

  jobjectArray describe(const Link& link) const {
    jclass owner = nullptr;
    char* name = nullptr;
    if (link.method) {
      tool_->GetMethodDeclaringClass(link.method, &owner);
      tool_->GetMethodName(link.method, &name, nullptr, nullptr);
    } else {
      owner = class_at(link.owner);
      name = tool_.field_name(owner, link.field);
    }
    if (!name) return nullptr;
    size_t size = snprintf(nullptr, 0, "%s()", name) + 1;
    char* text = static_cast<char*>(malloc(size));
    if (text) snprintf(text, size, link.method ? "%s()" : "%s", name);
    jstring member = text ? env_->NewStringUTF(text) : nullptr;
    free(text);
    tool_.free(name);
    jobjectArray parts = member ? env_->NewObjectArray(3, env_->FindClass("java/lang/Object"), owner) : nullptr;
    if (parts) {
      env_->SetObjectArrayElement(parts, 1, member);
      env_->SetObjectArrayElement(parts, 2, class_at(link.held));
    }
    return parts;
  }

  JNIEnv* env_;
  Tool tool_;
  Request request_;
  Class* classes_ = nullptr;
  int64_t cpu_at_start_ = 0;
  uint64_t edges_ = 0;
  bool gave_up_ = false;
  bool notes_all_ = false;

  Link* links_ = nullptr;  // only in a walk that names a keeper
  int32_t link_count_ = 0;
  int32_t named_ = 0;
  int32_t link_of_wanted_[kMaxWanted];
  jint wanted_ = 0;
  jint missing_ = 0;
};

}  // namespace

jobjectArray loaded_classes(JNIEnv* env) {
  Tool tool(env);
  jint count;
  jclass* classes;
  if (!tool || tool->GetLoadedClasses(&count, &classes) != JVMTI_ERROR_NONE) return nullptr;
  return tool.to_array("java/lang/Class", reinterpret_cast<jobject*>(classes), count);
}

jobjectArray reachable(JNIEnv* env, const Request& request, jobjectArray only) {
  return Walk(env, request).reachable(only);
}

int64_t latest_cpu_nanos() { return cpu_nanos; }

jobjectArray keeper(JNIEnv* env, const Request& request, jobjectArray wanted) {
  return Walk(env, request).keeper(wanted);
}

}  // namespace headroom::heap_walk
