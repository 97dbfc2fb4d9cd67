#include "ptx-to-llvm/matrix/sums.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

namespace cuvee::translate {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::PHINode;
using llvm::Value;

// The members' operands that stand where the first one's `index`th does.
Registers operands_of(const Registers& members, unsigned index) {
  const auto* first = llvm::dyn_cast<PHINode>(members[0]);
  return llvm::map_to_vector<8>(members, [&](Value* member) {
    return first != nullptr ? llvm::cast<PHINode>(member)->getIncomingValueForBlock(first->getIncomingBlock(index))
                            : llvm::cast<Instruction>(member)->getOperand(index);
  });
}

BasicBlock* block_of(const llvm::Use& use) {
  auto* user = llvm::cast<Instruction>(use.getUser());
  auto* phi = llvm::dyn_cast<PHINode>(user);
  return phi != nullptr ? phi->getIncomingBlock(use) : user->getParent();
}

// Of the same wmma.store, to a space that is known.
bool are_stored_together(const Instruction* first, const Instruction* second) {
  if (!is_fragment_store(*first) || !is_fragment_store(*second) || !first->isSameOperationAs(second) ||
      llvm::getLoadStoreAddressSpace(first) == kGeneric) {
    return false;
  }
  if (second->comesBefore(first)) std::swap(first, second);
  return std::none_of(first->getIterator(), second->getIterator(), llvm::IsaPred<llvm::FenceInst>);
}

bool is_like(const llvm::Use& model, const llvm::Use& use) {
  auto* first = llvm::cast<Instruction>(model.getUser());
  auto* second = llvm::cast<Instruction>(use.getUser());
  if (first->getParent() != second->getParent() || block_of(model) != block_of(use)) return false;
  if (llvm::isa<PHINode>(first)) return llvm::isa<PHINode>(second);
  if (is_fragment_store(*first)) return use.getOperandNo() == 0 && are_stored_together(first, second);
  const bool may_swap = first->isCommutative() && model.getOperandNo() + use.getOperandNo() == 1;
  return (model.getOperandNo() == use.getOperandNo() || may_swap) && are_alike({first, second});
}

}  // namespace

Sums::Sums(llvm::ArrayRef<Instruction*> products, const WholeWarps& whole) : whole_(whole) {
  for (Instruction* product : products) {
    add(results_of(*product), sum_layout(deferred_tile(*product), whole), product);
    groups_.back().is_needed = true;
    group_of_[product] = &groups_.back();
  }
  // NOLINTNEXTLINE(modernize-loop-convert): the loop adds to the groups.
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    const Group& group = groups_[index];
    for (llvm::Use* use : llvm::to_vector(llvm::make_pointer_range(group.members[0]->uses()))) {
      const Registers users = find_like_users(group, *use);
      if (users.empty()) continue;
      Value* last = *llvm::max_element(users, [](Value* x, Value* y) {
        return llvm::cast<Instruction>(x)->comesBefore(llvm::cast<Instruction>(y));
      });
      add(users, group.layout, llvm::cast<Instruction>(last));
    }
  }

  for (Instruction* product : products) need(find(deferred_tile(*product).c));
  for (Group& group : groups_) {
    if (is_fragment_store(*group.last)) need(&group);
    const auto* phi = llvm::dyn_cast<PHINode>(group.members[0]);
    for (unsigned index = 0; phi != nullptr && index < phi->getNumIncomingValues(); ++index) {
      const bool comes_round = whole.dominators().dominates(phi->getParent(), phi->getIncomingBlock(index));
      if (comes_round && find(operands_of(group.members, index)) != nullptr) need(&group);
    }
  }
}

Sums::Group* Sums::find(const Registers& values) const {
  Group* group = group_of_.lookup(values[0]);
  return group != nullptr && group->members == values ? group : nullptr;
}

void Sums::add(const Registers& members, SumLayout layout, Instruction* last) {
  groups_.push_back({members, layout, last});
  for (const Value* member : members) group_of_[member] = &groups_.back();
}

// For each member, a user that does to it what `first` does to the first. Empty if one has none.
Registers Sums::find_like_users(const Group& group, llvm::Use& first) const {
  auto* model = llvm::cast<Instruction>(first.getUser());
  const bool is_phi = llvm::isa<PHINode>(model), is_store = is_fragment_store(*model);
  const bool is_whole = is_phi ? whole_.all_enter_together(model->getParent()) : whole_.execute(model->getParent());
  if (!is_whole || first.get() != group.members[0] || group_of_.contains(model) ||
      !(is_phi || is_store || are_alike(model))) {
    return {};
  }
  Registers users = {model};
  for (Value* member : llvm::drop_begin(group.members)) {
    const auto use = llvm::find_if(member->uses(), [&](const llvm::Use& other) {
      return !group_of_.contains(other.getUser()) && !llvm::is_contained(users, other.getUser()) &&
             is_like(first, other);
    });
    if (use == member->use_end()) return {};
    llvm::User* user = use->getUser();
    users.push_back(user);
    if (!is_phi && use->getOperandNo() != first.getOperandNo()) user->getOperandUse(0).swap(user->getOperandUse(1));
  }
  // One instruction cannot stand for a chain.
  const auto uses_another = [&](Value* user) {
    return llvm::any_of(llvm::cast<Instruction>(user)->operand_values(),
                        [&](Value* operand) { return llvm::is_contained(users, operand); });
  };
  return is_phi || is_store || (are_alike(users) && llvm::none_of(users, uses_another)) ? users : Registers();
}

void Sums::need(Group* first) {
  for (llvm::SmallVector<Group*> pending{first}; !pending.empty();) {
    Group* group = pending.pop_back_val();
    if (group == nullptr || std::exchange(group->is_needed, true)) continue;
    for (unsigned index = 0; index < llvm::cast<Instruction>(group->members[0])->getNumOperands(); ++index) {
      pending.push_back(find(operands_of(group->members, index)));
    }
  }
}

Registers Sums::in_unit_layout(Gatherer& gatherer, const Registers& values, SumLayout layout, Instruction* at) {
  const Group* group = find(values);
  if (group != nullptr && group->layout.per_pair == layout.per_pair) return group->registers;
  Registers registers;
  std::map<Picks, Value*> gathered;
  for (unsigned index = 0; index < values.size(); ++index) {
    const Picks picks = layout.to_unit(values, index);
    Value*& known = gathered[picks];
    if (known == nullptr) known = gatherer.gather(picks, at, Gatherer::Use::term);
    registers.push_back(known);
  }
  return registers;
}

void Sums::set(Instruction& product, Registers registers) { group_of_.at(&product)->registers = std::move(registers); }

void Sums::visit(Gatherer& gatherer, Instruction& instruction) {
  Group* group = group_of_.lookup(&instruction);
  if (group == nullptr || !group->is_needed || group->last != &instruction) return;
  Builder builder(&instruction);
  if (llvm::isa<PHINode>(instruction)) {
    for (Value* member : group->members) group->registers.push_back(builder.CreatePHI(member->getType(), 2));
    return;
  }
  if (is_fragment_store(instruction)) return store(gatherer, *group);
  llvm::SmallVector<Registers, 3> operands;
  for (unsigned index = 0; index < instruction.getNumOperands(); ++index) {
    operands.push_back(in_unit_layout(gatherer, operands_of(group->members, index), group->layout, &instruction));
  }
  for (unsigned index = 0; index < group->members.size(); ++index) {
    Instruction* clone = clone_alike(group->members);
    for (llvm::Use& operand : clone->operands()) operand = operands[operand.getOperandNo()][index];
    group->registers.push_back(builder.Insert(clone));
  }
}

void Sums::store(Gatherer& gatherer, const Group& group) {
  const Registers pointers = operands_of(group.members, llvm::StoreInst::getPointerOperandIndex());
  const Registers values = in_unit_layout(gatherer, operands_of(group.members, 0), group.layout, group.last);
  for (const auto& [index, value] : llvm::enumerate(values)) {
    Value* pointer = gatherer.gather_pointer(group.layout.to_unit(pointers, index), group.last);
    Builder(group.last).CreateAlignedStore(value, pointer, llvm::getLoadStoreAlignment(group.last));
  }
}

void Sums::complete_phis(Gatherer& gatherer) {
  for (const Group& group : groups_) {
    const auto* model = llvm::dyn_cast<PHINode>(group.members[0]);
    if (model == nullptr || !group.is_needed) continue;
    for (const auto& [index, from] : llvm::enumerate(model->blocks())) {
      const Registers incoming =
          in_unit_layout(gatherer, operands_of(group.members, index), group.layout, from->getTerminator());
      for (const auto& [phi, value] : llvm::zip_equal(group.registers, incoming)) {
        llvm::cast<PHINode>(phi)->addIncoming(value, from);
      }
    }
  }
}

// A use among a group's members comes too early for the new registers, and keeps the old instruction.
Sums::Group* Sums::serving(const llvm::Use& use) const {
  Group* group = group_of_.lookup(use.get());
  if (group == nullptr || !group->is_needed) return nullptr;
  const auto* user = llvm::cast<Instruction>(use.getUser());
  const bool is_later =
      llvm::isa<PHINode>(user) || user->getParent() != group->last->getParent() || group->last->comesBefore(user);
  return is_later ? group : nullptr;
}

Value* Sums::change_back(Gatherer& gatherer, Group& group, const llvm::Use& use) {
  const std::size_t member = llvm::find(group.members, use.get()) - group.members.begin();
  for (const auto& [block, values] : group.changed_back) {
    if (whole_.dominators().dominates(block, block_of(use))) return values[member];
  }
  BasicBlock* block = whole_.coolest_between(group.last->getParent(), block_of(use));
  const bool follows_at_once = block == group.last->getParent() && !llvm::isa<PHINode>(group.last);
  Builder builder(block, follows_at_once ? group.last->getIterator() : block->getFirstInsertionPt());
  Registers values;
  for (unsigned index = 0; index < group.members.size(); ++index) {
    values.push_back(gatherer.exchange(builder, group.layout.to_tiles(group.registers, index)));
  }
  group.changed_back.emplace_back(block, values);
  return values[member];
}

void Sums::finish(Gatherer& gatherer, llvm::Function& function) {
  llvm::DenseSet<Value*> live;
  llvm::SmallVector<Instruction*> pending;
  const auto keep = [&](Value* value) {
    if (llvm::isa<Instruction>(value) && live.insert(value).second) pending.push_back(llvm::cast<Instruction>(value));
  };
  llvm::DenseMap<BasicBlock*, llvm::SmallVector<llvm::Use*, 0>> served;
  const auto spread = [&] {
    while (!pending.empty()) {
      for (llvm::Use& use : pending.pop_back_val()->operands()) {
        const Group* group = serving(use);
        if (group != nullptr) served[block_of(use)].push_back(&use);
        llvm::for_each(group != nullptr ? group->registers : Registers{use.get()}, keep);
      }
    }
  };
  for (Instruction& instruction : llvm::instructions(function)) {
    const bool is_replaced = is_fragment_store(instruction) && group_of_.contains(&instruction);
    if (!is_replaced && !llvm::wouldInstructionBeTriviallyDead(&instruction)) keep(&instruction);
  }
  spread();

  for (BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
    for (llvm::Use* use : served.lookup(block)) {
      use->set(change_back(gatherer, *group_of_.at(use->get()), *use));
      keep(use->get());
    }
  }
  spread();

  std::vector<Instruction*> dead;
  for (Instruction& instruction : llvm::instructions(function)) {
    if (!live.contains(&instruction)) dead.push_back(&instruction);
  }
  for (Instruction* instruction : dead) instruction->dropAllReferences();
  for (Instruction* instruction : dead) instruction->eraseFromParent();
}

}  // namespace cuvee::translate
